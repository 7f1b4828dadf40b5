// Why unfinished work is not running: a label for tables, and an explanation with what to do.

import { h } from "./dom.js";
import { count, program, when, words } from "./format.js";
import { name } from "./parts.js";
import { limitLink } from "./pause.js";

const STEPS_NAMED = 5;

const code = (text) => h("code", name(text));

const until = (task) => (task.wait_until ? when(task.wait_until) : "later");

function suspended({ waiting_for: steps = [], waiting_since: since, wait_until: timer }) {
  const named = steps.slice(0, STEPS_NAMED).map((step, i) => [i > 0 && ", ", code(step)]);
  const more = steps.length > STEPS_NAMED && ` and ${count(steps.length - STEPS_NAMED)} more`;
  const ends = timer && [" Its next timer ends ", when(timer), "."];
  return ["It began to wait for ", named, more, " ", since && when(since), ", and holds no worker meanwhile.", ends];
}

const REASONS = new Map(
  Object.entries({
    worker: {
      label: "Waiting for a worker",
      explain: (task) => ["It is ready. The workers of ", code(task.queue), " that can run it are busy, or none is running."],
    },
    // One refusal sets this reason, so it does not show that no worker has the program.
    unknown_program: {
      label: "Waiting for a worker that has its program",
      explain: (task) => [
        ["A worker of ", code(task.queue), " turned it down because it lacks ", code(program(task.program)), ", as happens in a deploy. "],
        "The workers that have it are busy, or are not deployed yet.",
      ],
    },
    run_at: { label: "Scheduled", explain: (task) => ["It was submitted for a later time, and starts ", until(task), "."] },
    retry_delay: { label: "Waiting to retry", explain: (task) => ["The last attempt did not succeed. The next starts ", until(task), "."] },
    snoozed: { label: "Snoozed", explain: (task) => ["Its handler asked to run again ", until(task), ". No attempt was spent."] },
    members: { label: "Waiting for its members", explain: () => "It goes on when its fan-out is decided." },
    max_concurrency: { label: "Waiting for a slot", explain: () => "The fan-out is at its max_concurrency." },
    sleep: { label: "Sleeping", explain: suspended },
    signal: { label: "Waiting for a signal", explain: suspended },
    child: { label: "Waiting for a child", explain: suspended },
    limit: { label: "Held by the limit ", explain: () => "It starts when the limit has room for it, and spends no attempt meanwhile." },
  }),
);

/** Names the reason of a task or a member. */
export function waitLabel(work) {
  const label = REASONS.get(work.wait_reason)?.label ?? `Waiting: ${words(work.wait_reason)}`;
  return [label, work.wait_reason === "limit" && limitLink(work.limit)];
}

export const waitExplanation = (task) => REASONS.get(task.wait_reason)?.explain(task);
