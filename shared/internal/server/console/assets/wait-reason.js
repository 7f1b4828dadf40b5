// Why unfinished work is not running: a label for tables, and an explanation with what to do.

import { h } from "./dom.js";
import { program, when, words } from "./format.js";

const until = (task) => (task.wait_until ? when(task.wait_until) : "later");

const REASONS = {
  worker: ["Waiting for a worker", (task) => [
    "It is ready, and no worker has claimed it. If this lasts, check that one serves the queue ", h("code", task.queue), "."]],
  run_at: ["Scheduled", (task) => ["It was submitted for a later time, and starts ", until(task), "."]],
  retry_delay: ["Waiting to retry", (task) => ["The last attempt did not succeed. The next one starts ", until(task), "."]],
  snoozed: ["Snoozed", (task) => ["Its handler asked to run again ", until(task), ". No attempt was spent."]],
  unknown_program: ["No worker has this program", (task) => [
    "The workers of ", h("code", task.queue), " turn down ", h("code", program(task.program)), ". Deploy one that has it."]],
  members: ["Waiting for its members", () => "It goes on when its fan-out is decided."],
  max_concurrency: ["Waiting for a slot", () => "The fan-out is at its max_concurrency."],
};

export const waitLabel = (reason) => REASONS[reason]?.[0] ?? `Waiting: ${words(reason)}`;

export const waitExplanation = (task) => REASONS[task.wait_reason]?.[1](task);
