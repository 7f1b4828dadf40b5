// The list of tasks, with its filters.

import { h } from "./dom.js";
import { count, program, when } from "./format.js";
import { paged } from "./paged.js";
import { badge, card, empty, field, heading, href, idLink, scopeName, table } from "./parts.js";
import { askForScope, chosenScope, otherScopes, scopeForm } from "./scope.js";
import { grant, rememberScope, scopeOf } from "./session.js";
import { waitLabel } from "./wait-reason.js";

const STATES = ["queued", "running", "waiting", "succeeded", "failed", "cancelled"];

function summary(task) {
  if (task.wait_reason === "members" && task.fan_out) {
    const { total, pending, active } = task.fan_out;
    return `${count(total - pending - active)} of ${count(total)} members ended`;
  }
  if (task.wait_reason) return waitLabel(task.wait_reason);
  return task.state === "failed" ? h("span.error", { title: task.error?.message }, task.error?.message) : null;
}

function taskTable(tasks, withScope) {
  return table([
    ["Task", (task) => idLink("tasks", task.task_id)],
    ["State", (task) => badge(task.state)],
    ["Program", (task) => program(task.program), "name"],
    withScope
      ? ["Scope", (task) => h("a", { href: href("tasks", scopeOf(task)) }, scopeName(task)), "name"]
      : ["Correlation key", (task) => task.correlation_key, "name"],
    ["Queue", (task) => task.queue, "name"],
    ["Detail", summary, "rest"],
    ["Attempt", (task) => (task.attempt > 0 ? `${task.attempt} of ${task.retry_policy.max_attempts}` : "–"), "number"],
    ["Created", (task) => when(task.created_at), "number"],
  ], tasks);
}

function filterFields({ state, queue, correlation_key }) {
  const options = STATES.map((name) => h("option", { selected: name === state }, name));
  return [
    field("State", h("select", { name: "state" }, h("option", { value: "" }, "any"), options)),
    field("Queue", h("input", { name: "queue", value: queue, placeholder: "any" })),
    field("Correlation key", h("input", { name: "correlation_key", value: correlation_key, placeholder: "any" })),
  ];
}

function noTasks(scope, filter) {
  if (Object.values(filter).some((value) => value !== undefined)) {
    return empty("No task matches", h("a", { href: href("tasks", scope) }, "Clear the filters"));
  }
  return empty("No tasks in this scope",
    "Names are matched exactly, letter case included.", ["Submit a task with ", h("code", "errand submit FILE"), "."]);
}

export async function tasksPage({ query }) {
  const scope = chosenScope("tasks", query);
  const filter = { state: query.state, queue: query.queue, correlation_key: query.correlation_key };
  const draw = (tasks) => {
    rememberScope(scope);
    return taskTable(tasks, false);
  };
  const list = scope ? paged("tasks", { ...scope, ...filter }, draw, noTasks(scope, filter)) : askForScope("tasks", "Tasks");
  return [
    heading("Tasks", grant.role === "admin" && h("a.end", { href: href("failed") }, "Failed tasks of all scopes")),
    scopeForm("tasks", { ...query, ...scope }, filterFields(filter)),
    otherScopes("tasks", scope, filter),
    card(null, await list),
  ];
}

export const failedTasks = (pageItems) =>
  paged("tasks", { state: "failed" }, (tasks) => taskTable(tasks, true),
    empty("No failed tasks", "A task that runs out of attempts appears here, whatever its tenant."), pageItems);

export async function failedPage() {
  return [heading("Failed tasks", h("span.muted", "All scopes, newest first")), card(null, await failedTasks())];
}
