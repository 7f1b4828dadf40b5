// The page of one task: its state and the reason for it, its timeline and its payloads.

import { idLine } from "./action.js";
import { describeOperation } from "./bulk.js";
import { h } from "./dom.js";
import { fanOutCard } from "./fan-out.js";
import { count, duration, moment, plural, program, utc } from "./format.js";
import { orTrouble, page } from "./list.js";
import { badge, banner, card, crumbs, facts, heading, idLink, link, message, name, tone } from "./parts.js";
import { pauseBanners, readPauses } from "./pause.js";
import { payloadCard } from "./payload.js";
import { isBuiltIn, scopeName, scopeOf } from "./scope.js";
import { taskActions } from "./task-actions.js";
import { hasEnded, progressOf } from "./task-list.js";
import { timelineCard } from "./timeline.js";
import { SLOW_MS } from "./visit.js";
import { waitExplanation, waitLabel } from "./wait-reason.js";

const UNFINISHED_MS = 3000;
const STEPS_SHOWN = 100;
const ATTEMPTS_SHOWN = 20;

const FAILURES = {
  failed: "The handler reported an error",
  lost: "The worker went silent",
  timed_out: "The attempt timed out",
  unknown_program: "No worker took this program",
  fan_out_failed: "The fan-out failed",
  payload_missing: "A stored payload is missing",
};

const UNDOS = {
  held: ["Its undos are held", "Nothing has been taken back. Retry the task to go on, or run its undos."],
  running: ["Its undos are running", "They run one at a time, newest first."],
  succeeded: ["Its undos have run", "All of them succeeded."],
  failed: ["An undo failed", "The others have run. Open the one that failed to retry it."],
};

const isOver = (task) => hasEnded(task) && task.undo !== "running";

const related = (task, filter, text) => (isBuiltIn(task) ? text : link("tasks", { ...scopeOf(task), ...filter }, text));

const childrenLink = (task, text) => related(task, { parent_id: task.task_id }, text);

function stateBanner(task) {
  const { state, error, fan_out: members } = task;
  if (task.wait_reason) return banner("wait", waitLabel(task), h("p", waitExplanation(task)));
  if (error && (state === "failed" || state === "succeeded")) {
    const similar = task.failure_group && h("p", related(task, { state: "failed", group: task.failure_group }, "Tasks that failed alike"));
    return banner("bad", FAILURES[error.code] ?? error.code, message(error.message), !isBuiltIn(task) && similar);
  }
  return state === "succeeded" && members?.failed > 0 && banner("wait", `It succeeded, but ${plural(members.failed, "member")} failed`);
}

function undoBanner(task) {
  const [title, text] = UNDOS[task.undo] ?? [];
  return title && banner(tone(task.undo), title, h("p", text, " ", task.undo !== "held" && childrenLink(task, "See the undos")));
}

function details(task) {
  const { queue, correlation_key, schedule, retry_policy: policy } = task;
  const tick = task.scheduled_for && h("span.muted", ` for ${utc(task.scheduled_for)}`);
  return card(
    { title: "Details" },
    facts([
      ["Queue", related(task, { queue }, name(queue))],
      ["Priority", task.priority],
      ["Correlation key", correlation_key !== undefined && related(task, { correlation_key }, name(correlation_key || "(empty)"))],
      ["Parent", task.parent_id && [idLink("tasks", task.parent_id), task.parent_step && [", step ", name(task.parent_step)]]],
      ["Schedule", schedule && [link(`schedules/${schedule}`, scopeOf(task), name(schedule)), tick]],
      ["Steps", task.step_count && [count(task.step_count), " · ", childrenLink(task, "its children")]],
      ["Unused signals", task.unused_signals],
      ["Created", moment(task.created_at)],
      ["Run at", moment(task.run_at)],
      ["Started", moment(task.started_at)],
      ["Last beat", task.state === "running" && moment(task.heartbeat_at)],
      ["Ended", moment(task.ended_at)],
      ["No retry", ["failed", "cancelled"].includes(task.state) && task.retry_refusal],
      ["Lost or damaged", task.missing_payloads?.join(", ")],
      ["Retry policy", [plural(policy.max_attempts, "attempt"), policy.max_attempts > 1 && `, ${duration(policy.retry_delay_ms)} apart`]],
      ["Attempt timeout", duration(task.attempt_timeout_ms)],
      ["Run", h("span.mono", task.run_id)],
    ]),
  );
}

/** Reads a page of steps and one of attempts. Both are read again as soon as the task has moved on. */
function readHistory(visit, task) {
  const version = [task.run_id, task.state, task.attempt, task.started_at, task.step_count, task.waiting_for, task.undo];
  const options = { version, everyMS: isOver(task) ? Infinity : SLOW_MS };
  const path = `tasks/${task.task_id}`;
  return Promise.all([
    task.step_count > 0 && page(visit, `${path}/steps`, {}, { ...options, size: STEPS_SHOWN, labels: ["Earlier steps", "Later steps"] }),
    page(visit, `${path}/attempts`, {}, { ...options, size: ATTEMPTS_SHOWN, labels: ["Newer attempts", "Older attempts"] }),
  ]);
}

function trail(task, operation) {
  if (task.parent_id) return crumbs("Started by ", idLink("tasks", task.parent_id), " in ", related(task, {}, scopeName(task)));
  if (!isBuiltIn(task)) return crumbs(link("tasks", scopeOf(task), "Tasks of ", scopeName(task)));
  if (operation) return crumbs(link("tasks", operation.filter, "Tasks that match its filter now"));
  return crumbs(link(`hooks/${task.namespace}`, {}, "Deliveries of ", name(task.namespace)));
}

export async function taskPage(visit) {
  // A task that has ended can still be retried elsewhere.
  const task = await visit.read(`tasks/${visit.id}`, {}, { everyMS: (read) => (isOver(read) ? SLOW_MS / 2 : UNFINISHED_MS) });
  const operation = isBuiltIn(task) ? describeOperation(task) : undefined;
  let awaited;
  const timeline = readHistory(visit, task).then(([steps, attempts]) => {
    awaited = steps.items?.find((step) => step.state === "pending" && step.signal)?.signal;
    return timelineCard(visit, task, steps, attempts);
  });
  const [pauses, ...cards] = await Promise.all([
    hasEnded(task) || isBuiltIn(task) ? [] : readPauses(visit),
    task.fan_out && fanOutCard(visit, task),
    orTrouble(visit, timeline),
  ]);
  const payloads = [payloadCard("Result", task.result), payloadCard("Data", task.data), payloadCard("Checkpoint", task.checkpoint)];
  return [
    trail(task, operation),
    heading(operation?.title ?? program(task.program), badge(task.state), taskActions(visit, task, awaited)),
    idLine("the task's id", task.task_id),
    operation?.outcome ? banner("good", operation.outcome) : stateBanner(task),
    undoBanner(task),
    pauseBanners(visit, pauses, { queue: task.queue, tenant_id: task.tenant_id, program: task.program.id }),
    task.progress && card({}, h("div.body", progressOf(task))),
    h("div.columns", h("div.stack", cards, payloads), details(task)),
  ];
}
