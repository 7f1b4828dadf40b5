// The client.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { type Duration, milliseconds } from "./duration.js";
import { PayloadError, Problem, TaskFailed, WaitTimeout } from "./errors.js";
import { type Connection, hasCode, keyHeader, type Reply, split, Transport } from "./http.js";
import { type Json, type RawJson, raw } from "./json.js";
import { fromReply, hasEnded, type Member, readMember, type State, type Step, type Task } from "./models.js";
import { check, type FanOutOptions, nameOf, type Program, requestFields, type Schema, type SubmitOptions, snakeCase } from "./program.js";
import { Schedules } from "./schedules.js";

const MAX_BATCH_ITEMS = 500;
const MAX_POLL_MS = 20_000;
/** Keeps a wait from spinning while the service stops, when it answers at once. */
const MIN_POLL_MS = 250;

/** How a client is set up. */
export interface ClientOptions extends Connection {
  /** Default: ERRAND_TENANT_ID, or "default". */
  tenantId?: string;
  /** Default: ERRAND_NAMESPACE, or "default". */
  namespace?: string;
}

/** A task's id, or something that has one. */
export type TaskRef = string | { taskId: string };

/** The answer to a submission. Pass it wherever the client takes a task. */
export interface Submitted<Out = Json> {
  taskId: string;
  /** The task as it was then, without its payloads. */
  task: Task;
  /** False if an equal submission had made the task already. */
  created: boolean;
  program: Program<never, Out>;
}

/** One item of a batch. */
export interface Submission<In = Json, Out = Json> extends SubmitOptions {
  program: Program<In, Out>;
  data: NoInfer<In>;
}

/** How long to wait for a task. After `timeout` the wait throws WaitTimeout, which says why the task has not ended. */
export interface WaitOptions {
  timeout?: Duration;
  signal?: AbortSignal;
}

/** What a list of tasks is narrowed by. */
export interface TaskFilter {
  state?: State;
  queue?: string;
  /** An id, or id@version. */
  program?: string;
  correlationKey?: string;
  idempotencyKey?: string;
  parentId?: string;
  schedule?: string;
  since?: Date;
  until?: Date;
}

interface BatchAnswer {
  status: number;
  task?: object;
  problem?: Pick<Problem, "code" | "detail"> & { pointer?: string };
}

function pathOf(task: TaskRef): string {
  const id = typeof task === "string" ? task : task?.taskId;
  // Other text could name another route.
  if (!/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(id)) {
    throw new Problem(
      404,
      "not_found",
      `there is no task ${inspect(id ?? task, { maxStringLength: 80 })}: a task's id is a UUID in lower case`,
    );
  }
  return `/v1/tasks/${id}`;
}

function whyUnfinished({ state, waitReason, waitingFor = [], queue, program, error }: Task): string {
  if (waitReason === "worker") return `no worker has claimed it from the queue "${queue}"; is one serving that queue?`;
  if (waitReason === "unknown_program") return `the workers of the queue "${queue}" have no handler for ${nameOf(program)}`;
  if (!waitReason) return `it is ${state}`;
  return `it is ${state} (${[waitReason, ...waitingFor].join(" ")})${error ? `; its latest attempt failed: ${error.message}` : ""}`;
}

/** Submits and operates the tasks of one tenant and namespace. A request that fails for a passing reason is repeated for about 15 seconds. */
export class Client {
  readonly schedules: Schedules;
  readonly #transport: Transport;
  readonly #scope: { tenant_id: string; namespace: string };
  #hasWarned = false;

  constructor(options: ClientOptions = {}) {
    this.#transport = new Transport(options);
    this.#scope = {
      tenant_id: options.tenantId ?? (process.env.ERRAND_TENANT_ID || "default"),
      namespace: options.namespace ?? (process.env.ERRAND_NAMESPACE || "default"),
    };
    this.schedules = new Schedules(this.#transport, this.#scope);
  }

  /**
   * Submits a task. An equal submission, or one with the same idempotency key, gets the same task.
   * `traceparent` is a W3C trace context, which handlers get as the label errand.traceparent.
   */
  async submit<In, Out>(
    program: Program<In, Out>,
    data: NoInfer<In>,
    options: SubmitOptions & { traceparent?: string } = {},
  ): Promise<Submitted<Out>> {
    const { traceparent, ...rest } = options;
    const { task, idempotency_key, ...query } = this.#submission({ ...rest, program, data });
    const headers = { ...keyHeader(idempotency_key), prefer: "return=minimal", ...(traceparent && { traceparent }) };
    return this.#submitted(await this.#transport.request("POST", "/v1/tasks", { body: task, query, headers }), program);
  }

  #submission<In>({ program, data, idempotencyKey, runAt, priority, ...options }: Submission<In, unknown>) {
    const task = { ...requestFields(program, options, "default"), ...this.#scope, data: raw(data, `the data for ${nameOf(program)}`) };
    return { task, idempotency_key: idempotencyKey, run_at: runAt, priority };
  }

  /** Submits any number of tasks, 500 a request. A refused one has a Problem in its place, and does not affect the others. */
  async submitBatch<In, Out>(submissions: Iterable<Submission<In, Out>>): Promise<(Submitted<Out> | Problem)[]> {
    const results: (Submitted<Out> | Problem)[] = [];
    const items = new Map<RawJson, { index: number; program: Program<In, Out> }>();
    for (const [index, submission] of [...submissions].entries()) {
      try {
        items.set(raw(this.#submission(submission), "the submission"), { index, program: submission.program });
      } catch (error) {
        if (!(error instanceof PayloadError)) throw error;
        results[index] = new Problem(400, "invalid_input", error.message, `/items/${index}`);
      }
    }
    const answers: BatchAnswer[] = [];
    for (const batch of split([...items.keys()], MAX_BATCH_ITEMS)) answers.push(...(await this.#sendBatch(batch)));
    for (const [place, { index, program }] of [...items.values()].entries()) {
      const { status = 0, task = {}, problem } = answers[place] ?? {};
      const pointer = `/items/${index}${problem?.pointer?.replace(/^\/items\/\d+/, "") ?? ""}`;
      results[index] = problem
        ? new Problem(status, problem.code, problem.detail, pointer)
        : this.#submitted({ status, body: task }, program);
    }
    return results;
  }

  async #sendBatch(items: RawJson[]): Promise<BatchAnswer[]> {
    try {
      return this.#transport.require(
        await this.#transport.request<{ items: BatchAnswer[] }>("POST", "/v1/tasks/batch", { body: { items } }),
        "items",
      ).items;
    } catch (error) {
      if (hasCode(error, "too_large") && items.length === 1) return [{ status: error.status, problem: error }];
      throw error;
    }
  }

  /** Submits a task that runs a program on each of up to 100,000 items. Read the results with `members`. */
  async fanOut<In>(
    program: Program<In, unknown>,
    items: Iterable<NoInfer<In>>,
    options: FanOutOptions & Pick<SubmitOptions, "correlationKey" | "idempotencyKey" | "priority"> = {},
  ): Promise<Submitted<null>> {
    const { idempotencyKey, priority, ...rest } = options;
    const [fields, headers] = [requestFields(program, rest, "default"), keyHeader(idempotencyKey)];
    const body = {
      ...fields,
      ...this.#scope,
      ...(await this.#transport.attach(Array.from(items, (item, index) => raw(item, `item ${index}`)))),
    };
    const reply = await this.#transport.request<object>("POST", "/v1/fanouts", { body, query: { priority }, headers });
    return this.#submitted(reply, { id: program.id, version: program.version });
  }

  /** Submits a task and returns its result. */
  async run<In, Out>(program: Program<In, Out>, data: NoInfer<In>, options: SubmitOptions & WaitOptions = {}): Promise<Out> {
    const { timeout, signal, ...rest } = options;
    return this.result(await this.submit(program, data, rest), { timeout, signal });
  }

  /** Returns a task as it is now, with its payloads. */
  async get(task: TaskRef): Promise<Task> {
    return this.#task(await this.#transport.request("GET", pathOf(task)));
  }

  /** Returns the task that was submitted with this key, without its payloads. */
  async find(idempotencyKey: string): Promise<Task | undefined> {
    // Without a key the list would hold every task.
    keyHeader(idempotencyKey ?? "");
    return (await this.tasks({ idempotencyKey }).next()).value;
  }

  /** Yields the scope's tasks, newest first and without their payloads. */
  async *tasks(filter: TaskFilter = {}): AsyncGenerator<Task, undefined> {
    for await (const task of this.#transport.items("/v1/tasks", { ...snakeCase(filter), ...this.#scope })) yield fromReply(task);
  }

  /** Returns a task once it has ended, in whatever state. */
  async wait(task: TaskRef, { timeout, signal }: WaitOptions = {}): Promise<Task> {
    for (const giveUpAt = deadline(timeout); ; ) {
      const current = await this.#poll(task, giveUpAt, signal);
      if (hasEnded(current)) return current;
    }
  }

  /** Yields a task whenever it has new progress, and once more when it has ended. */
  async *watch(task: TaskRef, { timeout, signal }: WaitOptions = {}): AsyncGenerator<Task> {
    for (let [giveUpAt, seen] = [deadline(timeout), 0]; ; ) {
      const current = await this.#poll(task, giveUpAt, signal, seen);
      if (hasEnded(current) || (current.progressSequence ?? 0) !== seen) yield current;
      if (hasEnded(current)) return;
      seen = current.progressSequence ?? 0;
    }
  }

  /** Holds one request open until the task ends or has new progress. */
  async #poll(task: TaskRef, giveUpAt: number, signal?: AbortSignal, afterProgress?: number): Promise<Task> {
    const askedAt = performance.now();
    const wait = Math.ceil(Math.max(Math.min(MAX_POLL_MS, giveUpAt - askedAt), 0));
    const query = { wait: `${wait}ms`, after_progress: afterProgress };
    const current = this.#task(await this.#transport.request("GET", pathOf(task), { query, signal }));
    if (hasEnded(current) || (afterProgress !== undefined && afterProgress !== (current.progressSequence ?? 0))) return current;
    if (performance.now() >= giveUpAt) throw new WaitTimeout(`task ${current.taskId} has not ended: ${whyUnfinished(current)}`);
    if ((current.waitReason === "worker" || current.waitReason === "unknown_program") && current.attempt === 0 && !this.#hasWarned) {
      this.#hasWarned = true;
      process.emitWarning(`still waiting for task ${current.taskId}: ${whyUnfinished(current)}`, "Errand");
    }
    await sleep(Math.max(Math.min(wait, MIN_POLL_MS) - (performance.now() - askedAt), 0));
    return current;
  }

  /** Waits for a task and returns its result. It throws TaskFailed if there is none. */
  async result<Out = Json>(task: Submitted<Out> | string | Task, options: WaitOptions & { result?: Schema<Out> } = {}): Promise<Out> {
    const ended = await this.wait(task, options);
    if (ended.state !== "succeeded" || ended.missingPayloads?.includes("result")) throw new TaskFailed(ended);
    const schema = options.result ?? (typeof task !== "string" && "created" in task ? task.program.result : undefined);
    return check(schema, ended.result ?? null, `the result of task ${ended.taskId} (${nameOf(ended.program)})`);
  }

  /** Sends a signal to a task. It may come before the task waits for it. */
  async signal(task: TaskRef, name: string, data?: unknown, options: { idempotencyKey?: string } = {}): Promise<void> {
    // With a key, a request that is repeated after a lost reply does not send a second signal.
    const headers = keyHeader(options.idempotencyKey ?? randomUUID());
    await this.#transport.request("POST", `${pathOf(task)}/signals`, {
      body: { name, data: raw(data, `the data of the signal "${name}"`) },
      headers,
    });
  }

  /** Ends a task at once. One that has ended is returned unchanged. */
  async cancel(task: TaskRef): Promise<Task> {
    return this.#task(await this.#transport.request("POST", `${pathOf(task)}/cancel`));
  }

  /**
   * Starts a new run of a task that failed or was cancelled. It keeps the checkpoint and the steps, unless `fresh` or
   * `fromStep` says otherwise. `versions` maps program ids to versions.
   */
  async retry(task: TaskRef, options: { fresh?: boolean; fromStep?: string; versions?: Record<string, string> } = {}): Promise<Task> {
    const { runId } = typeof task !== "string" && "runId" in task ? task : await this.get(task);
    return this.#task(await this.#transport.request("POST", `${pathOf(task)}/retry`, { body: snakeCase({ ...options, runId }) }));
  }

  /** Runs the undos that a failed task holds. */
  async undo(task: TaskRef): Promise<Task> {
    return this.#task(await this.#transport.request("POST", `${pathOf(task)}/undo`));
  }

  /** Yields the steps of a task's current run, oldest first. */
  async *steps(task: TaskRef): AsyncGenerator<Step> {
    for await (const step of this.#transport.items(`${pathOf(task)}/steps`, { limit: 1000 })) yield fromReply(step);
  }

  /** Yields the members of a task's latest fan-out, or of the one with that step name, in order. */
  async *members<Out = Json>(
    task: TaskRef,
    options: { state?: State; step?: string; result?: Schema<Out> } = {},
  ): AsyncGenerator<Member<Out>> {
    const { result, ...filter } = options;
    for await (const member of this.#transport.items(`${pathOf(task)}/members`, { limit: 1000, ...filter }))
      yield readMember(member, result);
  }

  #task(reply: Reply<object>): Task {
    return fromReply(this.#transport.require(reply, "task_id"));
  }

  #submitted<Out>(reply: Reply<object>, program: Program<never, Out>): Submitted<Out> {
    const task = this.#task(reply);
    return { taskId: task.taskId, task, created: reply.status === 201, program };
  }
}

function deadline(timeout: Duration | undefined): number {
  return timeout === undefined ? Number.POSITIVE_INFINITY : performance.now() + milliseconds(timeout);
}
