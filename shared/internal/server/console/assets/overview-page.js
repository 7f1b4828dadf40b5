// Is something wrong, and since when? Trends, failure groups, queues, and the way to the latest tasks.

import { h } from "./dom.js";
import { failureGroups } from "./failures-page.js";
import { filterChips, periodControl, periodOf, SUBJECT, subjectOf } from "./filters.js";
import { count, duration } from "./format.js";
import { list, orTrouble } from "./list.js";
import { badge, card, empty, gauge, go, heading, link, name, segments, table } from "./parts.js";
import { pauseBanners, pausesOf, readPauses } from "./pause.js";
import { activeScopes, knownScopes, scopeLinks } from "./scope.js";
import { grant, isAdmin } from "./session.js";
import { taskList } from "./task-list.js";
import { GROUPS, trends } from "./trends.js";

const GROUPS_SHOWN = 5;

function queueTable(queues, pauses) {
  // Without statistics there is only the count of messages, which is no count of tasks.
  const counted = queues.every((queue) => queue.waiting_tasks !== undefined);
  const waiting = (queue) => (counted ? queue.waiting_tasks : queue.backlog);
  const longest = Math.max(...queues.map(waiting));
  const title = ({ queue }) => [
    grant.role === "worker" ? name(queue) : link("overview", { queue }, name(queue)),
    pausesOf(pauses, { queue }).some(({ match }) => !match.programs && !match.tenant_id) && [" ", badge("paused")],
  ];
  const columns = [
    ["Queue", title, "name"],
    [counted ? "Waiting tasks and members" : "Messages waiting, roughly", (queue) => gauge(waiting(queue), longest), "wide"],
    counted && ["Oldest wait", (queue) => (queue.waiting_tasks > 0 ? duration(queue.oldest_wait_ms ?? 0) : "–"), "number"],
    ["Dead letters", (queue) => h(queue.dead_letters > 0 ? "strong.error" : "span", count(queue.dead_letters)), "number"],
    ["Heartbeat window", (queue) => (queue.heartbeat_window_ms > 0 ? duration(queue.heartbeat_window_ms) : "untracked"), "number"],
  ];
  return table(columns, queues, ({ queue }) => queue);
}

async function queuesCard(visit, pauses) {
  if (grant.tenant_id) return null;
  const none = empty("No queues yet", ["A queue appears with its first task. Submit one with ", h("code", "errand submit FILE"), "."]);
  const options = { size: 20, labels: ["Previous", "Next"], draw: (queues) => queueTable(queues, pauses), none };
  return card({ title: "Queues" }, await orTrouble(visit, list(visit, "queues", {}, options)));
}

/** What takes the place of trends and failure groups on a deployment that keeps no statistics. */
async function withoutStatistics(visit, error) {
  const none = empty("No failed tasks");
  const failed = isAdmin() && (await orTrouble(visit, taskList(visit, { state: "failed" }, { size: GROUPS_SHOWN, none })));
  return [card({}, empty("No statistics", error.message)), failed && card({ title: "Failed tasks" }, failed)];
}

async function statistics(visit, period) {
  const subject = subjectOf(visit.query);
  const groups = orTrouble(visit, failureGroups(visit, subject, period, GROUPS_SHOWN));
  try {
    const controls = link("failures", { ...subject, ...period.inURL }, "See all");
    return [await trends(visit, period), card({ title: "Failure groups", controls }, await groups)];
  } catch (error) {
    if (error.code === "stats_off") return withoutStatistics(visit, error);
    return card({}, await orTrouble(visit, Promise.reject(error)));
  }
}

function controls(visit, period) {
  const choose = (key) => (value) => go("overview", { ...visit.query, [key]: value });
  const groups = [[undefined, "All"], ...[...GROUPS.keys()].map((by) => [by, `By ${by}`])];
  const onChange = (event) => choose("members")(event.currentTarget.checked || undefined);
  return h(
    "div.actions.end",
    h("label.check", h("input", { type: "checkbox", checked: Boolean(visit.query.members), onChange }), "Count members"),
    segments("Group", groups, visit.query.by, choose("by")),
    periodControl(visit, period),
  );
}

export async function overviewPage(visit) {
  if (grant.role === "worker") return [heading("Overview"), await queuesCard(visit, [])];
  const period = periodOf(visit.query, "1h");
  const subject = subjectOf(visit.query);
  const pauses = readPauses(visit);
  const [[latest], scopes, figures, queues] = await Promise.all([
    activeScopes(visit),
    knownScopes(visit),
    statistics(visit, period),
    pauses.then((all) => queuesCard(visit, all)),
  ]);
  return [
    heading("Overview", period.inURL.since && h("span.muted", period.text), controls(visit, period)),
    h(
      "div.row",
      filterChips(visit, SUBJECT) || scopeLinks("tasks", scopes),
      h("span.end", link("tasks", Object.keys(subject).length > 0 ? subject : latest, "Latest tasks")),
    ),
    pauseBanners(visit, await pauses, subject),
    figures,
    queues,
  ];
}
