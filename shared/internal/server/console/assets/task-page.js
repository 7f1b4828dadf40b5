// The page of one task: its state and the reason for it, its attempts and its payloads.

import { get } from "./api.js";
import { fill, h, slot } from "./dom.js";
import { fanOutCard } from "./fan-out.js";
import { duration, moment, plural, program } from "./format.js";
import { live } from "./live.js";
import { paged } from "./paged.js";
import { badge, banner, card, empty, facts, heading, href, idLine, scopeName } from "./parts.js";
import { payloadCard } from "./payload.js";
import { rememberScope, scopeOf } from "./session.js";
import { hasEnded, taskActions } from "./task-actions.js";
import { timeline } from "./timeline.js";
import { waitExplanation, waitLabel } from "./wait-reason.js";

const FAILURES = {
  failed: "The handler reported an error",
  lost: "The worker went silent",
  timed_out: "The attempt timed out",
  unknown_program: "No worker has this program",
  fan_out_failed: "The fan-out failed",
  payload_missing: "A stored payload is missing",
};

function stateBanner(task) {
  if (task.wait_reason) return banner("wait", waitLabel(task.wait_reason), h("p", waitExplanation(task)));
  if (!task.error || (task.state !== "failed" && task.state !== "succeeded")) return null;
  return banner("bad", FAILURES[task.error.code] ?? task.error.code, h("pre.message", task.error.message));
}

function summary(task, changed) {
  return [
    h("p.crumbs", h("a", { href: href("tasks", scopeOf(task)) }, "Tasks of ", scopeName(task))),
    heading(program(task.program), badge(task.state), taskActions(task, changed)),
    idLine("the task's id", task.task_id),
    stateBanner(task),
  ];
}

function details(task) {
  const related = (filter, text) => h("a", { href: href("tasks", { ...scopeOf(task), ...filter }) }, h("bdi", text));
  const { queue, correlation_key, retry_policy: { max_attempts, retry_delay_ms } } = task;
  return card("Details", facts([
    ["Queue", related({ queue }, queue)],
    ["Correlation key", correlation_key !== undefined && related({ correlation_key }, correlation_key || "(empty)")],
    ["Created", moment(task.created_at)],
    ["Run at", moment(task.run_at)],
    ["Started", moment(task.started_at)],
    ["Last beat", task.state === "running" && moment(task.heartbeat_at)],
    ["Ended", moment(task.ended_at)],
    ["No retry", ["failed", "cancelled"].includes(task.state) && task.retry_refusal],
    ["Lost or damaged", task.missing_payloads?.join(", ")],
    ["Retry policy", [plural(max_attempts, "attempt"), max_attempts > 1 && `, ${duration(retry_delay_ms)} apart`]],
    ["Attempt timeout", duration(task.attempt_timeout_ms)],
    ["Run", h("span.mono", task.run_id)],
  ]));
}

/** Returns the attempts' card, and a function that reads them again if the task has changed. */
function attemptsCard(id) {
  const element = h("div.slot");
  let stage;
  async function show(task) {
    const next = [task.run_id, task.state, task.attempt, task.started_at, task.heartbeat_at].join();
    if (next === stage) return;
    // A task that is only a fan-out has no handler, so it never has attempts.
    const none = task.fan_out ? null : empty("No attempts", "An attempt begins when a worker claims the task.");
    const list = await paged(`tasks/${id}/attempts`, {}, (attempts) => timeline(attempts, task.run_id), none);
    fill(element, list.hasChildNodes() && card("Attempts", list));
    stage = next;
  }
  return { element, show };
}

export async function taskPage({ id, signal }) {
  const top = slot((task) => summary(task, () => changed()));
  const side = slot(details);
  const attempts = attemptsCard(id);
  const fanOut = fanOutCard(id);
  const payloads = ["Result", "Data", "Checkpoint"].map((title) => slot((text) => payloadCard(title, text)));

  const changed = await live(signal, async () => {
    const { result, data, checkpoint, ...task } = await get(`tasks/${id}`);
    await Promise.all([attempts.show(task), fanOut.show(task)]);
    if (signal.aborted) return false;
    rememberScope(task);
    top.show(task);
    side.show(task);
    [result, data, checkpoint].forEach((text, i) => payloads[i].show(text));
    // An ended fan-out cannot be retried until its members have stopped, so keep refreshing until then.
    return !hasEnded(task) || task.fan_out?.state === "running" || task.fan_out?.active > 0;
  });

  const main = h("div.stack", fanOut.element, attempts.element, payloads.map((payload) => payload.element));
  return [top.element, h("div.columns", main, side.element)];
}
