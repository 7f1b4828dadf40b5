// The worker's side of the thread that keeps its leases alive.
//
// A handler that computes holds the event loop, so the beats come from another thread. That thread also makes every request
// that can bring a claim, so that work which arrives while the loop is held gets its beats at once.

import { once } from "node:events";
import { Worker as Thread } from "node:worker_threads";
import { ErrandError, messageOf, Unreachable } from "./errors.js";
import type { Exchange, Transport } from "./http.js";
import type { Progress } from "./models.js";

/** A message to the thread. */
export type Order =
  | { kind: "post"; id: number; path: string; body: string }
  | { kind: "progress"; lease: string; progress: Progress }
  | { kind: "forget"; lease: string };

/** A message from the thread. */
export type Report = { kind: "reply"; id: number; reply: Exchange | string } | { kind: "lost"; lease: string; reason: string };

/** Starts the thread and talks to it. */
export class Keeper {
  /** Rejects if the thread fails. */
  readonly ended: Promise<unknown>;
  readonly #thread: Thread;
  readonly #open = new Map<number, (reply: Exchange | string) => void>();
  #nextId = 0;

  /** onLost gets a lease and why its attempt must stop. */
  constructor({ url, token }: Transport, onLost: (lease: string, reason: string) => void) {
    // The program's own flags, such as a loader for TypeScript, are not for this thread.
    this.#thread = new Thread(new URL("./keeper-thread.js", import.meta.url), { workerData: { url, token }, execArgv: [] });
    this.#thread.on("message", (report: Report) => {
      if (report.kind === "lost") return onLost(report.lease, report.reason);
      this.#open.get(report.id)?.(report.reply);
      this.#open.delete(report.id);
    });
    this.ended = once(this.#thread, "exit").catch((error) => {
      throw new ErrandError(`the thread that sends heartbeats failed (a bundler must leave errand external): ${messageOf(error)}`);
    });
  }

  /** Sends a request once. The thread keeps the leases in its reply alive until they are forgotten. */
  post(path: string, body: string): Promise<Exchange> {
    return new Promise((resolve, reject) => {
      const id = this.#nextId++;
      this.#open.set(id, (reply) => (typeof reply === "string" ? reject(new Unreachable(reply)) : resolve(reply)));
      this.send({ kind: "post", id, path, body });
    });
  }

  send(order: Order): void {
    this.#thread.postMessage(order);
  }

  async close(): Promise<void> {
    await this.#thread.terminate();
  }
}
