// Schedules: when each ticks next, in its own time zone, and what became of its latest ticks.

import { actionButton } from "./action.js";
import { get, post, withQuery } from "./api.js";
import { h } from "./dom.js";
import { filterForm } from "./filters.js";
import { count, duration, moment, program, timestamp, when } from "./format.js";
import { list, orTrouble } from "./list.js";
import { badge, card, crumbs, empty, facts, heading, idLink, link, name, table } from "./parts.js";
import { pauseBanners, readPauses } from "./pause.js";
import { payloadCard } from "./payload.js";
import { knownScopes, scopeFields, scopeName, scopeOf } from "./scope.js";
import { canWrite } from "./session.js";
import { outcomeMarks } from "./task-list.js";

const OVERLAPS = { skip: "The tick is skipped", allow: "The tick runs anyway", queue: "One tick waits" };
const WEEKDAY = new Intl.DateTimeFormat("en-US", { weekday: "short", timeZone: "UTC" });

const zoneOf = (schedule) => schedule.time_zone ?? "UTC";

const rule = (schedule) =>
  schedule.cron ? [h("code", schedule.cron), " ", h("span.muted", zoneOf(schedule))] : `every ${duration(schedule.every_ms, 4)}`;

/** Shows a time as the service spelled it, which is with the offset of the schedule's zone, whatever the browser's is. */
function localTime(time) {
  const clock = time.slice(11, time.slice(17, 19) === "00" ? 16 : 19);
  const offset = time.endsWith("Z") ? "UTC" : time.slice(-6);
  return h("time", { datetime: time }, `${WEEKDAY.format(new Date(time.slice(0, 10)))} ${time.slice(0, 10)} ${clock} ${offset}`);
}

const nextTime = (time) => [localTime(time), " ", h("span.muted", when(timestamp(Date.parse(time))))];

const outcomes = ({ latest }) => outcomeMarks(latest.map((tick) => ({ ...tick, time: tick.scheduled_for })));

function actions(visit, schedule, style) {
  if (!canWrite()) return null;
  const route = (suffix) => withQuery(`schedules/${schedule.name}${suffix}`, scopeOf(schedule));
  const toggle = (verb, paused, text) => ({
    title: `${verb} ${schedule.name}?`,
    text,
    confirm: `${verb} schedule`,
    moot: async () => (await get(route(""))).paused === paused && `The schedule had already been ${verb.toLowerCase()}d.`,
    async act() {
      await post(route(`/${verb.toLowerCase()}`));
      return `The schedule was ${verb.toLowerCase()}d.`;
    },
  });
  const run = {
    title: `Run ${schedule.name} now?`,
    text: "It starts one task, even if the schedule is paused or an earlier task has not ended.",
    confirm: "Start task",
    act: async (_, key) => ["The task ", idLink("tasks", (await post(route("/run"), undefined, key)).task_id), " was submitted."],
  };
  const [verb, change] = schedule.paused
    ? ["Resume", toggle("Resume", false, "It goes on with its next tick.")]
    : ["Pause", toggle("Pause", true, "Its ticks start nothing until it is resumed. Tasks that it has started go on.")];
  return h("div.actions.end", actionButton(visit, verb, change, style), actionButton(visit, "Run now", run, style));
}

function scheduleTable(visit, schedules) {
  const columns = [
    ["Schedule", (schedule) => link(`schedules/${schedule.name}`, scopeOf(schedule), name(schedule.name)), "name"],
    ["Scope", scopeName, "name"],
    ["Program", ({ task }) => program(task.program), "name"],
    ["Ticks", rule, "name"],
    ["Next", ({ paused, next }) => (paused ? badge("paused") : next.length > 0 && nextTime(next[0])), "wide"],
    ["Latest, newest first", outcomes],
    canWrite() && ["Actions", (schedule) => actions(visit, schedule, ".quiet"), "number"],
  ];
  return table(columns, schedules, (schedule) => JSON.stringify([scopeOf(schedule), schedule.name]));
}

export async function schedulesPage(visit) {
  const scope = scopeOf(visit.query);
  const none = empty("No schedules here", ["Make one with ", h("code", "errand schedule"), " or ", h("code", "errand apply"), "."]);
  const options = { labels: ["Previous", "Next"], size: 25, draw: (items) => scheduleTable(visit, items), none };
  const [scopes, pauses, schedules] = await Promise.all([
    knownScopes(visit),
    readPauses(visit),
    orTrouble(visit, list(visit, "schedules", scope, options)),
  ]);
  return [
    heading("Schedules"),
    filterForm(visit, scopeFields(visit.query, scopes)),
    pauseBanners(visit, pauses, scope),
    card({}, schedules),
  ];
}

function latestCard(schedule) {
  const columns = [
    ["Task", (tick) => idLink("tasks", tick.task_id)],
    ["State", (tick) => (tick.state ? badge(tick.state) : "expired, or only now starting")],
    ["Tick", (tick) => moment(tick.scheduled_for), "wide"],
  ];
  const controls = link("tasks", { ...scopeOf(schedule), schedule: schedule.name }, "See all");
  const ticks = schedule.latest.length > 0 ? table(columns, schedule.latest, (tick) => tick.task_id) : empty("It has started none yet");
  return card({ title: "Latest tasks", controls }, ticks);
}

export async function schedulePage(visit) {
  const [schedule, pauses] = await Promise.all([visit.read(`schedules/${visit.id}`, scopeOf(visit.query)), readPauses(visit)]);
  const { task, next } = schedule;
  const times = next.map((time) => h("li", nextTime(time)));
  const details = facts([
    ["Ticks", rule(schedule)],
    ["Program", program(task.program)],
    ["Queue", name(task.queue)],
    ["On overlap", OVERLAPS[schedule.overlap] ?? schedule.overlap],
    ["Waiting tick", moment(schedule.waiting_tick)],
    ["Catches up", schedule.catch_up_ms !== undefined && duration(schedule.catch_up_ms)],
    ["Jitter", schedule.jitter_offset_ms > 0 && `starts ${duration(schedule.jitter_offset_ms)} after each tick`],
    ["Skipped ticks", count(schedule.skipped)],
    ["Missed ticks", count(schedule.missed)],
    ["Project", schedule.project],
    ["Changed", moment(schedule.updated_at)],
  ]);
  const cards = [
    card({ title: `Next ticks, in ${zoneOf(schedule)}` }, times.length > 0 ? h("ol.body.times", times) : empty("None while it is paused")),
    latestCard(schedule),
    payloadCard("Data", task.data),
  ];
  return [
    crumbs(link("schedules", scopeOf(schedule), "Schedules of ", scopeName(schedule))),
    heading(schedule.name, badge(schedule.paused ? "paused" : "active"), actions(visit, schedule)),
    pauseBanners(visit, pauses, { queue: task.queue, program: task.program.id, tenant_id: schedule.tenant_id }),
    h("div.columns", h("div.stack", cards), card({ title: "Details" }, details)),
  ];
}
