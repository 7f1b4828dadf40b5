// Runs a handler in a unit test, with no service. Sleeps, timeouts and retry delays take no time.

import { randomUUID } from "node:crypto";
import { Attempt } from "./attempt.js";
import type { Handler } from "./handler.js";
import type { Json } from "./json.js";
import type { Claim } from "./line.js";
import { type Call, type Ending, failed, MemorySteps, throughJson } from "./memory-steps.js";
import { fromReply, type Progress, type Step } from "./models.js";
import { isRetryable, type Outcome } from "./outcome.js";
import { nameOf } from "./program.js";
import type { Worker } from "./worker.js";

const MAX_CLAIMS = 10_000;

/** What surrounds the handler in a test. A stand-in is a result, or an Error to fail its step. */
export interface RunOptions {
  /** For each name, the data of the signals that have been sent. */
  signals?: Record<string, unknown[]>;
  /** Stand-ins for the functions of steps, by step name. */
  steps?: Record<string, unknown>;
  /** Stand-ins for children, by step name. A fan-out takes an array, with one for each member. */
  children?: Record<string, unknown>;
  /** Runs the children and members that have no stand-in. Detached tasks and undos are listed, and not run. */
  worker?: Worker;
  /** Default 3. */
  maxAttempts?: number;
}

/** A child, a detached task or an undo, as the handler asked for it. */
export interface StartedTask {
  step: string;
  /** id@version */
  program: string;
  data: Json;
}

/** What became of a task. */
export interface Run<Out> {
  /** It is waiting if the task needs a signal that it was not given. */
  state: "succeeded" | "failed" | "continued" | "waiting";
  result?: Out;
  error?: string;
  continuedWith?: Json;
  /** How many attempts were spent. Waits and snoozes spend none. */
  attempts: number;
  /** How long the sleeps, timeouts, snoozes and retry delays would have taken. */
  elapsedMs: number;
  steps: Record<string, Step>;
  /** The children and detached tasks, in order. */
  started: StartedTask[];
  /** The undos that would run after a Final, or be held after another failure, in their order. */
  undos: StartedTask[];
  checkpoint?: Json;
  progress?: Progress;
}

/** Runs a task to its end. The handler is called again after each wait, as it would be by a worker. */
export async function run<In, Out>(handler: Handler<In, Out>, data: NoInfer<In>, options: RunOptions = {}): Promise<Run<Out>> {
  const line = new MemorySteps(throughJson(options.signals ?? {}), (step, call, member) => runChild(options, step, call, member));
  for (const [name, standIn] of Object.entries(options.steps ?? {})) {
    line.add(standIn instanceof Error ? { name, error: standIn.message } : { name, result: throughJson(standIn) });
  }
  const { outcome, attempts } = await runToEnd(handler, data, line, options.maxAttempts ?? 3);
  const tasks = (names: Iterable<string>, field: "call" | "undo") =>
    [...names].flatMap((step) => {
      const call = line.steps.get(step)?.entry[field];
      return call ? [{ step, program: nameOf(call.program), data: call.data }] : [];
    });
  return {
    state: outcome.kind === "suspended" ? "waiting" : outcome.kind,
    result: outcome.kind === "succeeded" ? throughJson<Out>(outcome.result) : undefined,
    error: outcome.kind === "failed" ? outcome.error : undefined,
    continuedWith: outcome.kind === "continued" ? throughJson(outcome.data) : undefined,
    attempts,
    elapsedMs: line.nowMs,
    steps: Object.fromEntries([...line.steps.keys()].map((name) => [name, fromReply<Step>(line.view(name))])),
    started: tasks(line.steps.keys(), "call"),
    undos: outcome.kind === "failed" ? tasks(line.undos, "undo").reverse() : [],
    checkpoint: line.checkpoint,
    progress: line.progress,
  };
}

async function runChild({ children = {}, worker }: RunOptions, step: string, call: Call, member?: number): Promise<Ending> {
  if (Object.hasOwn(children, step)) {
    const standIn = member === undefined ? children[step] : (children[step] as unknown[])[member];
    return standIn instanceof Error ? failed("failed", standIn.message) : { result: throughJson(standIn) };
  }
  const handler = worker?.handlers.get(nameOf(call.program));
  if (!handler) throw new Error(`nothing runs ${nameOf(call.program)} for the step "${step}"; pass the option children or worker`);
  const child = await run(handler, call.data as never, { children, worker, maxAttempts: call.retry_policy?.max_attempts });
  if (child.state === "failed") return failed("failed", child.error ?? "");
  if (child.state !== "succeeded")
    throw new Error(`the child of the step "${step}" is ${child.state}; give its result in the option children`);
  return { result: throughJson(child.result) };
}

async function runToEnd(handler: Handler<never, unknown>, data: unknown, line: MemorySteps, budget: number) {
  const key = randomUUID();
  const labels = { "errand.program_version": handler.version, "errand.tenant_id": "default", "errand.namespace": "default" };
  for (let [claims, attempt, attempts] = [0, 1, 1]; claims < MAX_CLAIMS; claims++) {
    const claim: Claim = {
      lease: key,
      dispatch: { activity_type: handler.id, workflow_id: key, run_id: key, attempt, labels, heartbeat_window_ms: 0 },
      data: throughJson(data),
      checkpoint: line.checkpoint === undefined ? undefined : throughJson(line.checkpoint),
      attempt_timeout_ms: 0,
      max_attempts: budget,
      effect_key: key,
      steps_key: key,
      steps: [...line.steps.keys()].map((name) => line.view(name)),
    };
    const outcome: Outcome = await handler.attempt(new Attempt(claim, line));
    if (outcome.kind === "suspended") await line.storeSteps(outcome.store ?? []);
    if (line.steps.size !== claim.steps?.length) attempt = 1; // Every new step renews the budget of attempts.
    if (outcome.kind === "snoozed") {
      line.nowMs += outcome.delay_ms;
    } else if (isRetryable(outcome) && attempt < budget) {
      line.nowMs += outcome.retry_after_ms ?? 5000;
      [attempt, attempts] = [attempt + 1, attempts + 1];
    } else if (outcome.kind !== "suspended" || !(await line.waitFor(outcome.steps))) {
      return { outcome, attempts };
    }
  }
  throw new Error(`${nameOf(handler)} has not ended after it was called ${MAX_CLAIMS} times`);
}
