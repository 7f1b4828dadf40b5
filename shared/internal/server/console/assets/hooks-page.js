// Hooks, and the latest deliveries of each. A delivery is a task, so its own page has its attempts and its event.

import { actionButton } from "./action.js";
import { get, post } from "./api.js";
import { h } from "./dom.js";
import { moment, program, when, words } from "./format.js";
import { list, orTrouble } from "./list.js";
import { badge, card, crumbs, empty, facts, heading, idLink, link, name, segments, table } from "./parts.js";
import { matchText } from "./pause.js";
import { excerpt } from "./payload.js";
import { briefError, outcomeMarks } from "./task-list.js";
import { SLOW_MS } from "./visit.js";

const LATEST_SHOWN = 5;
const STATES = Object.entries({ all: "All", queued: "To be sent", failed: "Failed", succeeded: "Delivered" });

const keepText = (key) => key === "row";

const events = (hook) => hook.on.map(words).join(", ");

const selects = ({ match }) => [matchText(match), match?.row && [", rows with ", excerpt(match.row)]];

// The address is shown and not linked, since opening it would call the receiver.
function target({ to: { url, event_bus, task } }) {
  if (task) return ["a task of ", h("code", program(task.program)), " on ", h("code", name(task.queue))];
  return [event_bus && "the event bus ", h("code", name(url ?? event_bus))];
}

async function latest(visit, hook) {
  if (hook.to.task) return null;
  const { items } = await visit.read(`hooks/${hook.name}/deliveries`, { limit: LATEST_SHOWN }, { everyMS: SLOW_MS });
  // A delivery that waits after a failed attempt is what a broken receiver looks like for days.
  const stateOf = ({ state, error }) => (state === "queued" && error ? "retrying" : state);
  return outcomeMarks(items.map((delivery) => ({ ...delivery, state: stateOf(delivery), time: delivery.created_at })));
}

export async function hooksPage(visit) {
  const { items } = await visit.read("hooks", {}, { keepText });
  const rows = await Promise.all(items.map(async (hook) => ({ ...hook, latest: await latest(visit, hook).catch(() => "not known") })));
  const columns = [
    ["Hook", (hook) => link(`hooks/${hook.name}`, {}, name(hook.name)), "name"],
    ["On", events, "name"],
    ["For", selects, "name"],
    ["To", target, "wide"],
    ["Latest, newest first", (hook) => hook.latest],
  ];
  const none = empty("No hooks", ["Tell another system when a task ends with ", h("code", "errand hook"), "."]);
  return [heading("Hooks"), card({}, rows.length > 0 ? table(columns, rows, (hook) => hook.name) : none)];
}

const redeliver = ({ task_id, run_id }) => ({
  title: "Retry this delivery?",
  text: "The same event is sent again, with the same id.",
  confirm: "Retry delivery",
  moot: async () => (await get(`tasks/${task_id}`)).run_id !== run_id && "The delivery had already been retried.",
  async act() {
    await post(`tasks/${task_id}/retry`, { run_id });
    return "The delivery was queued again.";
  },
});

function deliveryTable(visit, deliveries) {
  const detail = ({ state, error, wait_until }) => [
    state !== "succeeded" && error && briefError(error),
    wait_until && h("span.muted", "next try ", when(wait_until)),
  ];
  const columns = [
    ["Delivery", (delivery) => idLink("tasks", delivery.task_id)],
    ["State", (delivery) => badge(delivery.state)],
    ["Detail", detail, "wide"],
    ["Attempts", (delivery) => delivery.attempt, "number"],
    ["Created", (delivery) => when(delivery.created_at), "number"],
    ["Action", (delivery) => delivery.can_retry && actionButton(visit, "Retry", redeliver(delivery), ".quiet")],
  ];
  return table(columns, deliveries, (delivery) => delivery.task_id);
}

function deliveriesCard(visit, hook) {
  const { task } = hook.to;
  if (task) {
    const tasks = link("tasks", { queue: task.queue, program: task.program.id }, "See the tasks of its program");
    return card({}, empty("This hook starts tasks, and has no deliveries", tasks));
  }
  const state = visit.recall("state") ?? "all";
  const controls = segments("Deliveries to show", STATES, state, (chosen) => visit.remember("state", chosen));
  const options = { size: 25, draw: (items) => deliveryTable(visit, items), none: empty("No deliveries") };
  const deliveries = list(visit, `hooks/${hook.name}/deliveries`, { state: state === "all" ? undefined : state }, options);
  return orTrouble(visit, deliveries).then((content) => card({ title: "Deliveries", controls }, content));
}

export async function hookPage(visit) {
  const hook = await visit.read(`hooks/${visit.id}`, {}, { keepText, everyMS: SLOW_MS });
  const test = {
    title: "Send a test event?",
    text: ["One event of the type hook.test goes to ", target(hook), "."],
    confirm: "Send test",
    act: async () => ["The delivery ", idLink("tasks", (await post(`hooks/${hook.name}/test`)).task_id), " was queued."],
  };
  const details = facts([
    ["On", events(hook)],
    ["For", selects(hook)],
    ["To", target(hook)],
    ["Old secret until", moment(hook.rotating_until)],
    ["Project", hook.project],
    ["Changed", moment(hook.updated_at)],
  ]);
  return [
    crumbs(link("hooks", {}, "Hooks")),
    heading(hook.name, !hook.to.task && h("div.actions.end", actionButton(visit, "Test", test))),
    h("div.columns", await deliveriesCard(visit, hook), card({ title: "Details" }, details)),
  ];
}
