// One attempt: its steps, why it must stop, and its outcome.
//
// An attempt can end before its handler does: the task must wait, or a step failed and will be tried again. The promises that
// the handler awaits are then left pending for ever. So no catch block can take that for a failure, and no rejection goes unhandled.

import { AsyncLocalStorage } from "node:async_hooks";
import { createHash } from "node:crypto";
import { inspect } from "node:util";
import { messageOf, StepError, Stopped, TimedOut, Withdrawn } from "./errors.js";
import { hasCode, isTransient, split } from "./http.js";
import { type RawJson, raw } from "./json.js";
import type { Claim, Line, StoredStep } from "./line.js";
import type { Progress } from "./models.js";
import { failure, isFinal, type Outcome, outcomeOf, permanentFailure } from "./outcome.js";

/** The most steps that one request stores. */
const MAX_ENTRIES = 100;

// Why an attempt is told to stop.
export const STOPPING = "the worker is stopping";
export const LEASE_LOST = "the task was cancelled, or its lease was lost";
export const TIMED_OUT = "the attempt ran past its timeout";
export const UNREACHABLE = "the service could not be reached for a whole heartbeat window";

/** The fields of a step's entry. A function is called just before the entry is sent, because a fan-out may have items to upload. */
export type Entry = object | (() => Promise<object>);

const runningStep = new AsyncLocalStorage<{ attempt: Attempt; name: string }>();

/** A claim while its handler runs. */
export class Attempt {
  progress?: Progress;
  stopReason?: string;

  readonly #steps = new Map<string, StoredStep>();
  readonly #used = new Set<string>();
  /** The steps whose function this attempt has called. */
  readonly #work = new Set<string>();
  /** The steps whose function runs, or has failed and waits for the others to end. */
  readonly #atWork = new Set<string>();
  readonly #errors = new Map<string, string>();
  readonly #waiters = new Set<{ names: string[]; resolve(): void }>();
  readonly #decided: Promise<Outcome | "suspend">;
  #decide: (outcome: Outcome | "suspend") => void = () => {};
  #unsent: (() => Promise<RawJson>)[] = [];
  #sending: Promise<unknown> = Promise.resolve();
  /** Counts the step functions and the calls to the service that are under way. The attempt does not end before they do. */
  #busy = 0;
  #storedAStep = false;
  #isOver = false;
  /** Set by a step, and then the outcome whatever the handler does. */
  #ending?: Outcome;
  #returned?: Outcome;
  #abort?: AbortController;

  constructor(
    readonly claim: Claim,
    readonly line: Line,
  ) {
    for (const step of claim.steps ?? []) this.#steps.set(step.name, step);
    this.#decided = new Promise((resolve) => {
      this.#decide = resolve;
    });
  }

  /** It is made only for a handler that asks for it, since most do not. */
  get signal(): AbortSignal {
    this.#abort ??= new AbortController();
    if (this.stopReason || this.#isOver) this.#abort.abort(new Stopped(this.stopReason ?? "the attempt has ended"));
    return this.#abort.signal;
  }

  /** Tells the handler to stop. The first reason stands. */
  stop(reason: string): void {
    this.stopReason ??= reason;
    this.#abort?.abort(new Stopped(this.stopReason));
    this.#review();
  }

  /** Ends the attempt without waiting any longer for a handler that was told to stop. */
  abandon(): void {
    this.#close(this.#ending ?? this.#returned ?? failure("the handler did not stop in time"));
  }

  /** Calls the handler, which never rejects, and returns the outcome to record. */
  async run(handler: () => Promise<Outcome>): Promise<Outcome> {
    const begin = async () => {
      const cursor = this.claim.steps_cursor;
      if (cursor) {
        await this.call("reading the steps", async () => {
          for await (const step of this.line.moreSteps(cursor)) this.#steps.set(step.name, step);
        });
      }
      this.#returned = await handler();
      this.#review();
    };
    begin().catch(() => {}); // Only the call can fail, and it has then decided the outcome.
    const decided = await this.#decided;
    const outcome = decided === "suspend" ? await this.#suspension() : decided;
    if (outcome.kind !== "failed" || outcome.final || !this.stopReason) return outcome;
    // An interrupted attempt runs again and spends nothing. A task with one attempt must start at most once, so it fails.
    if (this.stopReason === STOPPING && this.claim.max_attempts !== 1) return { kind: "snoozed", delay_ms: 0 };
    return failure(`${this.stopReason}: ${outcome.error}`);
  }

  async #suspension(): Promise<Outcome> {
    const steps = this.#awaited();
    try {
      const batches = split(await this.#takeUnsent(), MAX_ENTRIES);
      const store = batches.pop();
      for (const batch of batches) await this.#store(batch);
      return { kind: "suspended", steps, store };
    } catch (error) {
      return this.#failedCall("storing a step", error);
    }
  }

  #awaited(): string[] {
    return [...new Set([...this.#waiters].flatMap(({ names }) => names))].filter((name) => !this.#hasEnded(name));
  }

  /** Wakes those who wait, and ends the attempt if nothing more can happen in it. It is called after every change. */
  #review(): void {
    if (this.#isOver) return;
    for (const waiter of this.#ending ? [] : this.#waiters) {
      if (!waiter.names.every((name) => this.#hasEnded(name))) continue;
      this.#waiters.delete(waiter);
      waiter.resolve();
    }
    if (this.#busy > 0) return;
    const outcome = this.#ending ?? this.#returned;
    if (outcome) this.#close(outcome);
    // By then the handler's other branches have reached their own steps.
    else if (this.#waiters.size > 0) setImmediate(() => this.#suspendIfIdle());
  }

  #suspendIfIdle(): void {
    if (this.#busy === 0 && this.#waiters.size > 0) this.#close(this.stopReason ? failure("the handler was interrupted") : "suspend");
  }

  #close(outcome: Outcome | "suspend"): void {
    this.#isOver = true;
    this.#abort?.abort(new Stopped("the attempt has ended"));
    this.#decide(outcome);
  }

  /** Decides the attempt's outcome. The first decision stands, except against giving the work up for good. */
  #endWith(outcome: Outcome): void {
    if (!this.#ending || (isFinal(outcome) && !isFinal(this.#ending))) this.#ending = outcome;
    this.#review();
  }

  /** Fails the task for a fault in the handler's code, which another attempt would repeat. */
  #mistake(message: string): void {
    this.#endWith(permanentFailure(message));
  }

  /** Makes a call to the service. If it fails the attempt ends, and this throws Stopped. */
  async call(doing: string, request: () => Promise<unknown>): Promise<void> {
    if (this.#isOver) return new Promise(() => {});
    this.#busy++;
    try {
      await request();
    } catch (error) {
      this.#endWith(this.#failedCall(doing, error));
      throw new Stopped(messageOf(error));
    } finally {
      this.#busy--;
      this.#review();
    }
  }

  #failedCall(doing: string, error: unknown): Outcome {
    if (hasCode(error, "lease_lost")) this.stop(LEASE_LOST);
    const mayPass = isTransient(error) || hasCode(error, "unauthenticated", "forbidden");
    return (mayPass ? failure : permanentFailure)(`${doing} failed: ${messageOf(error)}`);
  }

  /** Takes a step's name for this call of the handler, and reports whether to start the step now. */
  #declare(name: string, kind: string): boolean {
    if (this.stopReason) this.#endWith(failure("the handler was interrupted"));
    const stored = this.#steps.get(name);
    if (typeof name !== "string" || !/^[^\p{Cc}\p{Cs}]+$/u.test(name) || Buffer.byteLength(name) > 128) {
      this.#mistake(`a step's name is 1 to 128 bytes of text without control characters, not ${inspect(name, { maxStringLength: 200 })}`);
    } else if (this.#used.has(name)) {
      this.#mistake(`the step name "${name}" is used twice; in a loop, put the index or an id into the name`);
    } else if (stored && stored.kind !== kind) {
      this.#mistake(`the step "${name}" is stored with the kind ${stored.kind}, not ${kind}; give the new step another name`);
    }
    this.#refuseInsideAStep(name);
    this.#used.add(name);
    return !stored && !this.#ending && !this.#isOver;
  }

  #refuseInsideAStep(name: string | undefined): void {
    const outer = runningStep.getStore();
    if (outer?.attempt !== this || name === undefined) return;
    this.#mistake(`the step "${name}" is used inside the step "${outer.name}", where a replay would skip it; move it out`);
    this.abandon(); // The outer step's function now waits for ever.
  }

  /** Declares a step that the service carries out. A new one is stored before the next work, or with the suspension. */
  start(name: string, kind: string, build: () => Entry): void {
    if (!this.#declare(name, kind)) return;
    try {
      const entry = build();
      this.#unsent.push(async () => raw({ name, ...(typeof entry === "function" ? await entry() : entry) }, `the step "${name}"`));
    } catch (error) {
      this.#mistake(`the step "${name}" cannot start: ${messageOf(error)}`);
    }
  }

  /** Stores the steps that have been started, and then entries. It never rejects: a failure ends the attempt. */
  flush(...entries: RawJson[]): Promise<unknown> {
    this.#busy++;
    this.#sending = this.#sending.then(async () => {
      try {
        for (const batch of this.#isOver ? [] : split([...(await this.#takeUnsent()), ...entries], MAX_ENTRIES)) await this.#store(batch);
      } catch (error) {
        this.#endWith(this.#failedCall("storing a step", error));
      }
      this.#busy--;
      this.#review();
    });
    return this.#sending;
  }

  async #takeUnsent(): Promise<RawJson[]> {
    const entries = [];
    for (const entry of this.#unsent.splice(0)) entries.push(await entry());
    return entries;
  }

  async #store(batch: RawJson[]): Promise<void> {
    for (const step of await this.line.storeSteps(batch)) this.#steps.set(step.name, step);
    this.#storedAStep = true;
  }

  /** Declares a step that the handler does itself, and calls its function unless an earlier attempt did. */
  async work(name: string, work: (effectKey: string) => unknown): Promise<void> {
    if (!this.#declare(name, "work")) return;
    this.#busy++;
    this.#atWork.add(name);
    this.#work.add(name);
    await this.flush();
    if (!this.#ending && !this.stopReason) await this.#runWork(name, work);
    if (!this.#errors.has(name)) this.#atWork.delete(name);
    // Errors are stored last and together, because an operator's retry forgets only those that no new step followed.
    if (this.#errors.size > 0 && this.#errors.size === this.#atWork.size) {
      const entries = [...this.#errors].map(([failed, error]) => raw({ name: failed, error }, "an error"));
      this.#errors.clear();
      this.#atWork.clear();
      if (!this.#ending && !this.stopReason) await this.flush(...entries);
    }
    this.#busy--;
    this.#review();
  }

  async #runWork(name: string, work: (effectKey: string) => unknown): Promise<void> {
    const effectKey = createHash("sha256").update(`${this.claim.steps_key}\n${name}`).digest().subarray(0, 16).toString("base64url");
    let result: unknown;
    try {
      result = await runningStep.run({ attempt: this, name }, async () => await work(effectKey));
    } catch (error) {
      return this.#noteError(name, outcomeOf(error));
    }
    try {
      await this.flush(raw({ name, result: raw(result, `the result of the step "${name}"`) }, "a step"));
    } catch (error) {
      this.#mistake(messageOf(error));
    }
  }

  #noteError(name: string, outcome: Outcome): void {
    // Every new step renews the budget of attempts.
    const isLast = (this.#storedAStep ? 1 : this.claim.dispatch.attempt) >= this.claim.max_attempts;
    if (outcome.kind !== "failed") this.#endWith(outcome);
    else if (!outcome.final && !this.stopReason && (isLast || outcome.retryable === false)) this.#errors.set(name, outcome.error);
    else this.#endWith({ ...outcome, error: `the step "${name}" failed: ${outcome.error}` });
  }

  #hasEnded(name: string): boolean {
    return (this.#steps.get(name)?.state ?? "pending") !== "pending";
  }

  /** Resolves once all these steps have ended. If that takes a wait, the task is suspended and the promise stays pending. */
  waitFor(names: string[]): Promise<void> {
    this.#refuseInsideAStep(names[0]);
    return new Promise((resolve) => {
      this.#waiters.add({ names, resolve });
      this.#review();
    });
  }

  /** Resolves once those of these steps that the handler does itself have ended. */
  waitForWork(names: string[]): Promise<void> {
    return this.waitFor(names.filter((name) => this.#work.has(name)));
  }

  /** Returns the result of a step that has ended, or throws its error. */
  value(name: string): unknown {
    const { result = null, error, missing_payloads } = this.#steps.get(name) ?? {};
    if (missing_payloads) throw new StepError(name, "payload_missing", "its stored result is lost or damaged");
    if (!error) return result;
    throw new (error.code === "timed_out" ? TimedOut : error.code === "withdrawn" ? Withdrawn : StepError)(name, error.code, error.message);
  }
}
