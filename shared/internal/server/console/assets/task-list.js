// The table of tasks that several pages show.

import { h } from "./dom.js";
import { count, plural, program, utc, when } from "./format.js";
import { list } from "./list.js";
import { badge, href, idLink, link, meter, name, table, tone } from "./parts.js";
import { isBuiltIn, scopeName, scopeOf } from "./scope.js";
import { waitLabel } from "./wait-reason.js";

const MARKS = { succeeded: "✓", failed: "✕", cancelled: "–", retrying: "!" };

export const hasEnded = (task) => ["succeeded", "failed", "cancelled"].includes(task.state);

/** Shows what a handler last said of its progress. */
export function progressOf({ state, progress: { done, total, message } }) {
  const text = h("span", total ? `${count(done)} of ${count(total)}` : `${count(done)} done`, message && [" · ", name(message)]);
  return h("div.progress", text, total > 0 && meter("Progress", done, total, hasEnded({ state }) ? tone(state) : "busy"));
}

/** Shows an error in a table, where it gets a few lines at most. */
export const briefError = ({ message }) => h("span.error.brief", { dir: "auto" }, message);

/** Shows some tasks as a row of small links, each marked with its state. */
export function outcomeMarks(tasks) {
  function mark({ task_id, state = "not found", time }) {
    const label = `${utc(time)}: ${state}`;
    return h(`a.outcome.${tone(state)}`, { href: href(`tasks/${task_id}`), title: label, "aria-label": label }, MARKS[state] ?? "•");
  }
  return tasks.length > 0 && h("div.outcomes", tasks.map(mark));
}

function detail(task) {
  const { state, fan_out: members } = task;
  if (task.wait_reason === "members" && members) {
    return `${count(members.total - members.pending - members.active)} of ${count(members.total)} members ended`;
  }
  if (task.wait_reason) return waitLabel(task);
  if (state === "failed" && task.error) return [briefError(task.error), task.undo && h("span.muted", `undo ${task.undo}`)];
  if (state === "succeeded" && members?.failed > 0) return h("span.error", `${plural(members.failed, "member")} failed`);
  return state === "running" && task.progress && progressOf(task);
}

export function taskTable(tasks, { withScope }) {
  const scope = (task) => (isBuiltIn(task) ? "Errand's own" : link("tasks", scopeOf(task), scopeName(task)));
  const keyed = tasks.some((task) => task.correlation_key);
  const columns = [
    ["Task", (task) => idLink("tasks", task.task_id)],
    ["State", (task) => badge(task.state)],
    ["Program", (task) => name(program(task.program)), "name"],
    withScope && ["Scope", scope, "name"],
    keyed && ["Correlation key", (task) => task.correlation_key && name(task.correlation_key), "name"],
    ["Queue", (task) => name(task.queue), "name"],
    ["Detail", detail, "wide"],
    ["Attempt", (task) => task.attempt > 0 && `${task.attempt} of ${task.retry_policy.max_attempts}`, "number"],
    ["Created", (task) => when(task.created_at), "number"],
  ];
  return table(columns, tasks, (task) => task.task_id);
}

/** Lists the tasks that match a filter. The options are those of list. */
export const taskList = (visit, filter, options) =>
  list(visit, "tasks", filter, { draw: (tasks) => taskTable(tasks, { withScope: !filter.namespace }), ...options });
