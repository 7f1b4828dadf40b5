// Claims attempts, runs them and records their outcomes.

import { setTimeout as sleep } from "node:timers/promises";
import { Attempt, STOPPING } from "./attempt.js";
import { ErrandError, messageOf } from "./errors.js";
import type { Handler } from "./handler.js";
import { backoff, hasCode, isTransient, type Transport } from "./http.js";
import { type RawJson, raw, stringify } from "./json.js";
import { Keeper } from "./keeper.js";
import { type Claim, httpLine } from "./line.js";
import { isRetryable, type Outcome, permanentFailure, whereThrown } from "./outcome.js";
import { nameOf } from "./program.js";
import { AT_ONCE_MS, Slowdown } from "./slowdown.js";

/** A stop waits for an open claim, because one that is cut off may have landed and would spend an attempt. So it is short. */
const CLAIM_WAIT_MS = 3000;
const SETTLE_PATIENCE_MS = 300_000;
/** How long a stop waits for outcomes to be recorded, after the handlers' own time. */
const STOP_SETTLE_MS = 5000;

/** Where a worker reports what it does. `console` is one. */
export interface Logger {
  info(message: string): void;
  warn(message: string): void;
}

export interface RunnerSettings {
  transport: Transport;
  queue: string;
  /** By id@version. */
  handlers: ReadonlyMap<string, Handler<never, unknown>>;
  concurrency: number;
  stopTimeoutMs: number;
  logger: Logger;
  /** Whether the work comes from a parent process. That one decides when to slow down, and must know the concurrency. */
  served: boolean;
}

/** A worker while it runs. */
export class Runner {
  readonly #settings: RunnerSettings;
  readonly #keeper: Keeper;
  readonly #programs: RawJson;
  readonly #attempts = new Map<string, Attempt>();
  readonly #slowdowns: Map<string, Slowdown>;
  readonly #slots = new Set<Promise<void>>();
  readonly #stopping = new AbortController();
  #onSlotFree = () => {};

  constructor(settings: RunnerSettings) {
    this.#settings = settings;
    this.#slowdowns = new Map([...settings.handlers.keys()].map((name) => [name, new Slowdown()]));
    this.#keeper = new Keeper(settings.transport, (lease, reason) => this.#stopAttempt(this.#attempts.get(lease), reason));
    this.#programs = raw(
      [...settings.handlers.values()].map(({ id, version }) => ({ id, version })),
      "the programs",
    );
  }

  /** Begins a graceful stop. */
  stop(): void {
    this.#stopping.abort();
    for (const attempt of this.#attempts.values()) this.#stopAttempt(attempt, STOPPING);
    this.#onSlotFree();
  }

  get #isStopping(): boolean {
    return this.#stopping.signal.aborted;
  }

  #stopAttempt(attempt: Attempt | undefined, reason: string): void {
    if (!attempt || attempt.stopReason) return;
    attempt.stop(reason);
    // JavaScript cannot end a handler that ignores its signal. It is left running, and nothing that it returns counts.
    setTimeout(() => attempt.abandon(), this.#settings.stopTimeoutMs).unref();
  }

  /** Works until stop is called or the service refuses the worker, and then stops gracefully. */
  async run(): Promise<void> {
    try {
      await Promise.race([this.#poll(), this.#keeper.ended]);
    } finally {
      this.stop();
      await Promise.race([Promise.all(this.#slots), sleep(this.#settings.stopTimeoutMs + STOP_SETTLE_MS, undefined, { ref: false })]);
      await this.#keeper.close();
    }
  }

  /** Holds one request open at a time, because on AWS each open request occupies a Lambda function. Each claim starts a slot. */
  async #poll(): Promise<void> {
    for (let failures = 0; !this.#isStopping; ) {
      if (this.#slots.size >= this.#settings.concurrency) {
        await new Promise<void>((resolve) => {
          this.#onSlotFree = resolve;
        });
        continue;
      }
      try {
        const slowedFor = this.#untilUsefulClaim();
        // A running attempt may end the slowdown sooner.
        if (slowedFor > 0) await this.#pause(Math.min(slowedFor, 1000));
        else this.#startSlot(await this.#claim());
        failures = 0;
      } catch (error) {
        if (!isTransient(error)) throw error;
        // A claim that was open when Lambda froze the process times out at the thaw, which is no fault.
        if (this.#settings.served && ++failures === 1) continue;
        this.#settings.logger.warn(`claiming failed, and will be tried again: ${messageOf(error)}`);
        await this.#pause(backoff(++failures));
      }
    }
  }

  #startSlot(first: Claim | undefined): void {
    if (!first) return;
    const serve = async () => {
      for (let claim: Claim | undefined = first; claim; ) claim = await this.#runAttempt(claim);
    };
    const slot = serve().finally(() => {
      this.#slots.delete(slot);
      this.#onSlotFree();
    });
    this.#slots.add(slot);
  }

  async #claim(): Promise<Claim | undefined> {
    const { transport, queue, served, concurrency } = this.#settings;
    const request = { queue, programs: this.#programs, wait_ms: CLAIM_WAIT_MS, concurrency: served ? concurrency : undefined };
    const reply = await this.#post<Claim>("/v1/work/claim", request, 0);
    if (reply.status === 204) return undefined;
    const claim = transport.require(reply, "lease");
    if (claim.steps_key) return claim;
    await this.#post("/v1/work/settle", { lease: claim.lease, outcome: { kind: "snoozed" } }, 0);
    throw new ErrandError(`the service at ${transport.url} is older than this package; upgrade it`);
  }

  #post<T>(path: string, body: object, patienceMs: number) {
    const text = stringify(body);
    return this.#settings.transport.repeat<T>(() => this.#keeper.post(path, text), { patienceMs });
  }

  /** Takes a claim to its recorded outcome, and returns the next claim if there is one already. It never rejects. */
  async #runAttempt(claim: Claim): Promise<Claim | undefined> {
    const { lease } = claim;
    const line = httpLine(this.#settings.transport, claim, (progress) => this.#keeper.send({ kind: "progress", lease, progress }));
    const attempt = new Attempt(claim, line);
    this.#attempts.set(lease, attempt);
    const outcome = await this.#outcomeOf(attempt);
    if (attempt.progress) await line.beat({ progress: attempt.progress }).catch(() => {});
    const next = await this.#settle(lease, outcome);
    this.#attempts.delete(lease);
    this.#keeper.send({ kind: "forget", lease });
    return next;
  }

  async #outcomeOf(attempt: Attempt): Promise<Outcome> {
    const { dispatch } = attempt.claim;
    const name = nameOf({ id: dispatch.activity_type, version: dispatch.labels["errand.program_version"] ?? "" });
    const [handler, slowdown] = [this.#settings.handlers.get(name), this.#slowdowns.get(name)];
    // The handler never starts, so nothing is spent.
    if (this.#isStopping || !handler || !slowdown) return { kind: "snoozed", delay_ms: handler ? 0 : 5000 };
    const delay = slowdown.admit(dispatch.attempt);
    if (delay > 0) return { kind: "snoozed", delay_ms: delay };
    const beganAt = performance.now();
    let thrown = "";
    const outcome = await handler.attempt(attempt, (error) => {
      // The message may quote a payload, so only the task shows it.
      thrown = error instanceof Error ? `: ${error.name}${whereThrown(error)}` : "";
    });
    if (outcome.kind === "failed") {
      this.#settings.logger.warn(
        `attempt ${dispatch.attempt} of task ${dispatch.workflow_id} (${name}) failed; the task shows the error${thrown}`,
      );
    }
    const failedAtOnce = isRetryable(outcome) && performance.now() - beganAt < AT_ONCE_MS;
    if (!this.#settings.served && !attempt.stopReason && slowdown.record(attempt.claim.effect_key, failedAtOnce)) {
      this.#settings.logger.warn(`this worker slows its claims of ${name}, because its attempts keep failing at once`);
    }
    return outcome;
  }

  /** Returns the milliseconds for which the worker would give back whatever it claimed. */
  #untilUsefulClaim(): number {
    return Math.min(...Array.from(this.#slowdowns.values(), (slowdown) => slowdown.untilNextTry()));
  }

  /** Waits, unless the worker is stopping. */
  #pause(milliseconds: number): Promise<void> {
    return sleep(milliseconds, undefined, { signal: this.#stopping.signal }).catch(() => {});
  }

  /**
   * Records an outcome, and returns the claim that the reply brings, if any.
   * It is sent even for a lost lease, which tells a cancelled task that its work has stopped.
   */
  async #settle(lease: string, outcome: Outcome): Promise<Claim | undefined> {
    const send = async (sent: Outcome) => {
      const body = {
        lease,
        outcome: sent,
        next: this.#isStopping || this.#untilUsefulClaim() > 0 ? undefined : { programs: this.#programs },
      };
      return (await this.#post<{ next?: Claim }>("/v1/work/settle", body, SETTLE_PATIENCE_MS)).body.next;
    };
    try {
      return await send(outcome).catch((error) => {
        if (isTransient(error) || hasCode(error, "lease_lost", "unauthenticated", "forbidden")) throw error;
        return send(permanentFailure(`the handler's outcome (${outcome.kind}) was refused: ${messageOf(error)}`));
      });
    } catch (error) {
      this.#settings.logger[hasCode(error, "lease_lost") ? "info" : "warn"](
        `an outcome (${outcome.kind}) was not recorded: ${messageOf(error)}`,
      );
      return undefined;
    }
  }
}
