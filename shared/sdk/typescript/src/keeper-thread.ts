// The thread that claims work and sends heartbeats. See keeper.ts for the other side.

import { parentPort, workerData } from "node:worker_threads";
import { LEASE_LOST, TIMED_OUT, UNREACHABLE } from "./attempt.js";
import { messageOf } from "./errors.js";
import { type Exchange, hasCode, isTransient, Transport } from "./http.js";
import type { Order, Report } from "./keeper.js";
import type { Claim } from "./line.js";
import type { Progress } from "./models.js";

const BEATS_PER_WINDOW = 4;
const PROGRESS_INTERVAL_MS = 500;

const transport = new Transport(workerData);
const leases = new Map<string, Lease>();

function report(message: Report): void {
  parentPort?.postMessage(message);
}

/** Keeps one lease alive. Times are those of performance.now. */
class Lease {
  readonly #name: string;
  /** It is infinite if the queue needs no beats. */
  readonly #window: number;
  readonly #timesOutAt: number;
  #sentAt = performance.now();
  #answeredAt = this.#sentAt;
  #progress?: Progress;
  #isSending = false;
  #timer?: NodeJS.Timeout;

  constructor(claim: Claim) {
    this.#name = claim.lease;
    this.#window = claim.dispatch.heartbeat_window_ms || Number.POSITIVE_INFINITY;
    this.#timesOutAt = this.#sentAt + claim.attempt_timeout_ms;
    leases.set(this.#name, this);
    this.#schedule();
  }

  setProgress(progress: Progress): void {
    const isScheduled = this.#progress || this.#isSending;
    this.#progress = progress;
    if (!isScheduled) this.#schedule();
  }

  forget(): void {
    clearTimeout(this.#timer);
    leases.delete(this.#name);
  }

  #lose(reason: string): void {
    this.forget();
    report({ kind: "lost", lease: this.#name, reason });
  }

  #schedule(): void {
    const interval = Math.min(this.#window / BEATS_PER_WINDOW, this.#progress ? PROGRESS_INTERVAL_MS : Number.POSITIVE_INFINITY);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(
      () => this.#beat(),
      Math.max(Math.round(Math.min(this.#sentAt + interval, this.#timesOutAt) - performance.now()), 1),
    );
  }

  async #beat(): Promise<void> {
    if (performance.now() >= this.#timesOutAt) return this.#lose(TIMED_OUT);
    const progress = this.#progress;
    [this.#sentAt, this.#isSending, this.#progress] = [performance.now(), true, undefined];
    try {
      const timeoutMs = Math.min(Math.max(this.#window / 2, 1000), 10_000);
      await transport.request("POST", "/v1/work/heartbeat", { body: { lease: this.#name, progress }, patienceMs: 0, timeoutMs });
      this.#answeredAt = this.#sentAt;
    } catch (error) {
      if (hasCode(error, "lease_lost")) return this.#lose(LEASE_LOST);
      // By now the task may be another worker's.
      if (performance.now() - this.#answeredAt > this.#window) return this.#lose(UNREACHABLE);
      if (isTransient(error)) this.#progress ??= progress;
    }
    this.#isSending = false;
    if (leases.has(this.#name)) this.#schedule();
  }
}

function watchClaims({ status, text }: Exchange): void {
  try {
    const body = status === 200 ? (JSON.parse(text) as Claim & { next?: Claim }) : undefined;
    const claim = body?.next ?? body;
    if (claim?.lease) new Lease(claim);
  } catch {
    // The worker reads the same reply, and reports what is wrong with it.
  }
}

async function post(id: number, path: string, body: string): Promise<void> {
  const reply = await transport.exchange("POST", path, body, {}).catch(messageOf);
  if (typeof reply !== "string") watchClaims(reply);
  report({ kind: "reply", id, reply });
}

parentPort?.on("message", (order: Order) => {
  if (order.kind === "post") void post(order.id, order.path, order.body);
  else if (order.kind === "progress") leases.get(order.lease)?.setProgress(order.progress);
  else leases.get(order.lease)?.forget();
});
