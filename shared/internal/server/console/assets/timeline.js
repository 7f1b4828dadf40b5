// A task's steps and attempts, as bars on one axis of time.

import { actionButton } from "./action.js";
import { h } from "./dom.js";
import { count, duration, moment, program, timestamp, utc, when } from "./format.js";
import { showPage } from "./list.js";
import { badge, card, empty, facts, idLink, link, message, name, tone } from "./parts.js";
import { disclosure, payload } from "./payload.js";
import { canWrite } from "./session.js";
import { retry } from "./task-actions.js";
import { hasEnded } from "./task-list.js";

/** Returns when a step or an attempt began and ended. One that has not ended lasts until now, or until its task did. */
function spanOf(entry, task) {
  const from = Date.parse(entry.started_at ?? entry.created_at);
  const end = entry.ended_at ?? task.ended_at;
  return [from, Math.max(from, end ? Date.parse(end) : Date.now())];
}

/** Returns a function that draws an entry's bar and its length, and the axis that all of them share. */
function scale(entries, task) {
  const times = entries.flatMap((entry) => spanOf(entry, task));
  const first = Math.min(...times);
  const whole = Math.max(...times) - first;
  const share = (ms) => `${whole > 0 ? (100 * ms) / whole : 0}%`;
  function bar(entry, state) {
    const [from, to] = spanOf(entry, task);
    const style = { marginLeft: `min(${share(from - first)}, 100% - 8px)`, width: share(to - from) };
    // A step of the handler's own is stored when it is done, so its length is not known.
    const took = to > from || entry.started_at ? duration(to - from) : "";
    return [h("span.track", { title: `Began ${utc(timestamp(from))}` }, h(`span.${tone(state)}`, { style })), h("span.took", took)];
  }
  return { bar, axis: h("div.axis", h("span", utc(timestamp(first))), h("span", `+${duration(whole)}`)) };
}

function whatStepDoes(step, task) {
  const begun = step.kind !== "undo" || (task.undo && task.undo !== "held");
  const started = step.program && [name(program(step.program)), step.task_id && begun && [" ", idLink("tasks", step.task_id)]];
  const ends = step.state === "pending" && !hasEnded(task) && step.until && when(step.until);
  switch (step.kind) {
    case "sleep":
      return ["sleep", ends && [", ends ", ends]];
    case "signal":
      return ["signal ", name(step.signal), ends && [", times out ", ends]];
    case "call":
      return ["child ", started];
    case "detached":
      return ["detached ", started];
    case "undo":
      return ["undo ", step.target && ["of ", name(step.target), " by "], started];
    case "withdraw":
      return ["withdraws ", name(step.target)];
    case "any":
      return `first of ${count(step.any.length)}`;
    case "fan_out":
      return link(`tasks/${task.task_id}`, { step: step.name }, "fan-out");
    default:
      return null;
  }
}

function stepRow(visit, task, step, bar) {
  const registered = step.kind === "undo" && step.state === "succeeded";
  const state = registered ? "registered" : step.state === "pending" && hasEnded(task) ? "unfinished" : step.state;
  const summary = h("span.entry", h("strong", name(step.name)), h("span", badge(state)), bar(step, state));
  const content = () => [
    facts([
      ["Began", moment(step.created_at)],
      ["Ended", moment(step.ended_at)],
      ["First of", step.any?.map((other, i) => [i > 0 && ", ", name(other)])],
      ["Lost or damaged", step.missing_payloads?.join(", ")],
    ]),
    step.result !== undefined && payload("Result", step.result),
    canWrite() && task.can_retry && h("footer", actionButton(visit, "Retry from this step", retry(task, step.name))),
  ];
  const note = whatStepDoes(step, task);
  return h("li", { key: step.name }, disclosure(summary, content), note && h("p.note", note), step.error && message(step.error.message));
}

function attemptRow(attempt, bar) {
  const outcome = attempt.outcome ?? "running";
  const entry = h("span.entry", h("span", `Attempt ${attempt.attempt}`), h("span", badge(outcome)), bar(attempt, outcome));
  return h("li", { key: attempt.ordinal }, entry, attempt.error && message(attempt.error.message));
}

/** Shows a page of steps, which may be false, and a page of attempts. */
export function timelineCard(visit, task, steps, attempts) {
  const stepItems = steps.items ?? [];
  // A task that is only a fan-out has no handler, so it never has attempts.
  if (task.fan_out && attempts.whole && attempts.items.length === 0) return null;

  // Each run has its own axis, since a retry may come days after the attempts before it.
  const runs = new Map([...(stepItems.length > 0 ? [[task.run_id, []]] : []), ...Map.groupBy(attempts.items, ({ run_id }) => run_id)]);
  function run([id, ofRun]) {
    const current = id === task.run_id;
    const ownSteps = current ? stepItems : [];
    const { bar, axis } = scale([...ownSteps, ...ofRun], task);
    const stepRows = ownSteps.map((step) => stepRow(visit, task, step, bar));
    const attemptRows = ofRun.map((attempt) => attemptRow(attempt, bar));
    return h(
      "div.run",
      { key: id },
      (runs.size > 1 || !current) && h("h3", current ? "This run " : "Earlier run ", h("span.mono", id.slice(0, 8))),
      stepRows.length > 0 && [h("ol.timeline", { "aria-label": "Steps" }, stepRows), steps.footer],
      stepRows.length > 0 && attemptRows.length > 0 && h("h3.apart", "Attempts, newest first"),
      h("ol.timeline", { "aria-label": "Attempts" }, attemptRows),
      axis,
    );
  }
  const none = empty("No attempts", "An attempt begins when a worker claims the task.");
  return card(
    { title: "Timeline" },
    showPage({ ...attempts, items: [...runs] }, (all) => all.map(run), none),
  );
}
