// The job that a handler gets.

import type { Attempt } from "./attempt.js";
import { type Duration, milliseconds } from "./duration.js";
import { PayloadError } from "./errors.js";
import { asSpelledIn, type Json, parse, raw, type Stored } from "./json.js";
import { type FanOutCounts, fromReply, type Member, type Reversed, readMember } from "./models.js";
import { type CallOptions, check, type FanOutOptions, type Program, requestFields, type Schema } from "./program.js";

const MAX_PROGRESS_MESSAGE_BYTES = 256;

/** A step that has been started. Awaiting it gives its result or throws its StepError, and makes the task wait if need be. */
export interface Started<T> extends Promise<T> {
  readonly name: string;
}

/** It is no real promise, because the attempt must know which steps the handler waits for, and not only which it has started. */
class StartedStep<T> implements Started<T> {
  readonly [Symbol.toStringTag] = "Started";
  readonly #attempt: Attempt;
  readonly #schema?: Schema<T>;

  constructor(
    attempt: Attempt,
    readonly name: string,
    schema?: Schema<T>,
  ) {
    this.#attempt = attempt;
    this.#schema = schema;
  }

  async #result(): Promise<T> {
    await this.#attempt.waitFor([this.name]);
    return check(this.#schema, this.#attempt.value(this.name), `the result of the step "${this.name}"`);
  }

  // biome-ignore lint/suspicious/noThenProperty: It is meant to be awaited.
  then: Promise<T>["then"] = (...callbacks) => this.#result().then(...callbacks);
  catch: Promise<T>["catch"] = (callback) => this.#result().catch(callback);
  finally: Promise<T>["finally"] = (callback) => this.#result().finally(callback);
}

/**
 * One attempt of a task or of a member, as its handler sees it.
 *
 * The methods that take a name are steps. Each name may be used once, and a step that has an outcome gives it at once when the
 * handler runs again. The task is suspended once no step's function runs and the handler awaits a step that has not ended.
 * It then holds no worker, and the handler is called again when all the steps that it awaited have ended.
 */
export class Job<In = Json> {
  /** The idempotency key to pass to other systems. It stays the same across attempts, waits and a plain retry. */
  readonly effectKey: string;
  /** The task's id or, for a member, the id of the task that fanned out. */
  readonly taskId: string;
  readonly runId: string;
  /** Counts from 1. A snooze or a wait spends none. */
  readonly attempt: number;
  /** errand.tenant_id, errand.namespace, errand.traceparent and the rest. */
  readonly labels: Readonly<Record<string, string>>;
  /** In an undo, the step that it takes back. */
  readonly reverses?: Reversed;
  readonly #attempt: Attempt;

  /** Only a worker makes one. To test a handler, use errand/testing. */
  constructor(
    attempt: Attempt,
    readonly data: In,
  ) {
    const { dispatch, effect_key, reverses } = attempt.claim;
    this.#attempt = attempt;
    this.effectKey = effect_key;
    this.taskId = dispatch.workflow_id;
    this.runId = dispatch.run_id;
    this.attempt = dispatch.attempt;
    this.labels = dispatch.labels;
    this.reverses = fromReply(reverses);
  }

  /** Aborts when the handler should stop, as after a cancel or in a graceful stop, and when the attempt ends for any reason. */
  get signal(): AbortSignal {
    return this.#attempt.signal;
  }

  /** Returns the latest checkpoint, or `initial` if none was saved. */
  loadCheckpoint<T>(initial: T, schema?: Schema<T>): T {
    const { checkpoint } = this.#attempt.claim;
    return checkpoint === undefined ? initial : check(schema, checkpoint, "the checkpoint");
  }

  /** Stores up to 64 KiB for later attempts. Once that is durable, it throws Stopped if the handler should stop. */
  async saveCheckpoint(value: unknown): Promise<void> {
    const checkpoint = raw(value, "the checkpoint");
    await this.#attempt.call("saving a checkpoint", () => this.#attempt.line.beat({ checkpoint }));
    [this.#attempt.claim.checkpoint] = parse(`[${checkpoint.text}]`) as Json[];
    this.signal.throwIfAborted();
  }

  /** Says how far the work has come. It returns at once, and the task shows the change within a second. */
  progress(done: number, total?: number, message = ""): void {
    if (![done, total ?? 0].every((count) => Number.isSafeInteger(count) && count >= 0)) {
      throw new PayloadError(`progress is counted in integers from 0, not ${done} of ${total}`);
    }
    const { read } = new TextEncoder().encodeInto(message, new Uint8Array(MAX_PROGRESS_MESSAGE_BYTES));
    this.#attempt.progress = { done, total: total || undefined, message: message.slice(0, read).toWellFormed() || undefined };
    this.#attempt.line.reportProgress(this.#attempt.progress);
  }

  /** Calls `work` with the step's effect key, unless an earlier attempt did, and gives the result as it was stored. */
  step<T>(name: string, work: (effectKey: string) => T): Started<Stored<Awaited<T>>>;
  step<T>(name: string, work: (effectKey: string) => unknown, options: { result: Schema<T> }): Started<T>;
  step(name: string, work: (effectKey: string) => unknown, options?: { result: Schema<unknown> }): Started<unknown> {
    void this.#attempt.work(name, work);
    return new StartedStep(this.#attempt, name, options?.result);
  }

  /** Pauses for up to a year, counted from when the step is first stored. */
  sleep(name: string, duration: Duration): Started<null> {
    this.#attempt.start(name, "sleep", () => ({ sleep_ms: milliseconds(duration) }));
    return new StartedStep(this.#attempt, name);
  }

  /** Gives the data of the oldest unused signal called `signal`, by default `name`. After `timeout` it throws TimedOut. */
  waitFor<T = Json>(name: string, options: { signal?: string; timeout?: Duration; data?: Schema<T> } = {}): Started<T> {
    const { signal = name, timeout, data } = options;
    this.#attempt.start(name, "signal", () => ({ signal, timeout_ms: timeout === undefined ? undefined : milliseconds(timeout) }));
    return new StartedStep(this.#attempt, name, data);
  }

  /** Runs a child task and gives its result. A child that is still at work when this task ends is cancelled. */
  call<Data, Out>(name: string, program: Program<Data, Out>, data: NoInfer<Data>, options: CallOptions = {}): Started<Out> {
    this.#attempt.start(name, "call", () => ({ call: this.#task(program, data, options) }));
    return new StartedStep(this.#attempt, name, program?.result);
  }

  /** Starts a task that is independent of this one, and gives its id. */
  detach<Data>(name: string, program: Program<Data, unknown>, data: NoInfer<Data>, options: CallOptions = {}): Started<string> {
    return this.#storeNow(name, "detached", () => ({ call: { ...this.#task(program, data, options), detached: true } }));
  }

  /** Runs a program on each of up to 100,000 items, and gives the counts. Look at their state: a failed fan-out throws nothing. */
  fanOut<Data>(
    name: string,
    program: Program<Data, unknown>,
    items: Iterable<NoInfer<Data>>,
    options: FanOutOptions = {},
  ): Started<FanOutCounts> {
    this.#attempt.start(name, "fan_out", () => {
      const fields = requestFields(program, options);
      const written = Array.from(items, (item, index) => raw(item, `item ${index}`));
      return async () => ({ fan_out: { ...fields, ...(await this.#attempt.line.attach(written)) } });
    });
    return new StartedStep(this.#attempt, name);
  }

  /** Yields the members of the fan-out with that step name, in order. Read them inside a step, so that replays need not. */
  async *members<T = Json>(step: string, options: { result?: Schema<T> } = {}): AsyncGenerator<Member<T>> {
    for await (const member of this.#attempt.line.members(step)) yield readMember(member, options.result);
  }

  /** Registers a task that runs if this one is cancelled or throws Final. Register it before the step that it reverses. */
  undo<Data>(
    name: string,
    program: Program<Data, unknown>,
    data: NoInfer<Data>,
    options: CallOptions & { reverses?: string } = {},
  ): Started<null> {
    const { reverses, ...rest } = options;
    return this.#storeNow(name, "undo", () => ({ undo: this.#task(program, data, rest), reverses }));
  }

  /** Drops the undo, ends the wait or cancels the child whose step name is `target`. */
  withdraw(name: string, target: string): Started<null> {
    return this.#storeNow(name, "withdraw", () => ({ withdraw: target }));
  }

  /** Waits until all these steps have ended. It gives their results, or throws the error of the first in the list that failed. */
  async all<const Steps extends readonly Started<unknown>[]>(steps: Steps): Promise<{ -readonly [N in keyof Steps]: Awaited<Steps[N]> }> {
    await this.#attempt.waitFor(steps.map((step) => step.name));
    const results: unknown[] = [];
    for (const step of steps) results.push(await step);
    return results as { -readonly [N in keyof Steps]: Awaited<Steps[N]> };
  }

  /**
   * Gives the name of the first of these steps to end. Waits for signals among the others are withdrawn, and take no signal.
   * Use it in place of Promise.race, whose winner a replay would not know.
   */
  async first(name: string, steps: readonly Started<unknown>[]): Promise<string> {
    const among = steps.map((step) => step.name);
    await this.#attempt.waitForWork(among); // The service can only choose among steps that it has.
    this.#attempt.start(name, "any", () => ({ any: among }));
    return new StartedStep<string>(this.#attempt, name);
  }

  #task(program: Program<never, unknown>, data: unknown, options: CallOptions): object {
    return { ...requestFields(program, options), data: raw(asSpelledIn(this.#attempt.claim, "data", data), "its data") };
  }

  #storeNow<T>(name: string, kind: string, build: () => object): Started<T> {
    this.#attempt.start(name, kind, build);
    void this.#attempt.flush();
    return new StartedStep(this.#attempt, name);
  }
}
