// The worker: a set of handlers that serves one queue.

import { type Duration, milliseconds } from "./duration.js";
import { ErrandError } from "./errors.js";
import { type HandleOptions, type Handler, handlerOf } from "./handler.js";
import { type Connection, Transport } from "./http.js";
import type { Job } from "./job.js";
import type { Json, Stored } from "./json.js";
import { nameOf, program } from "./program.js";
import { type Logger, Runner } from "./runner.js";

/** How a worker is set up. */
export interface WorkerOptions extends Connection {
  /** Default: ERRAND_QUEUE, or "default". */
  queue?: string;
  /** How many attempts run at once. Default: ERRAND_CONCURRENCY, or 32. */
  concurrency?: number;
  /** How long a handler has to return once its signal has aborted. Default 15 seconds. */
  stopTimeout?: Duration;
  /** Default: lines on standard error. */
  logger?: Logger;
}

const log = (message: string) => console.error(`errand: ${message}`);

/** Runs the tasks of one queue. */
export class Worker {
  readonly queue: string;
  /** @internal By id@version. */
  readonly handlers = new Map<string, Handler<never, unknown>>();
  readonly #options: WorkerOptions;
  readonly #concurrency: number;
  #runner?: Runner;

  constructor(options: WorkerOptions = {}) {
    this.#options = options;
    this.queue = options.queue || process.env.ERRAND_QUEUE || "default";
    const concurrency = options.concurrency ?? (process.env.ERRAND_CONCURRENCY || 32);
    this.#concurrency = Number(concurrency);
    if (!Number.isInteger(this.#concurrency) || this.#concurrency < 1) {
      throw new RangeError(`concurrency (or ERRAND_CONCURRENCY) is a whole number from 1, not ${concurrency}`);
    }
  }

  /** Makes a function serve one version of a program, and returns that program, to submit or to call. */
  handle<In = Json, Out = unknown>(
    id: string,
    version: string,
    handle: (job: Job<In>) => Out,
    options: HandleOptions<In> = {},
  ): Handler<In, Stored<Awaited<Out>>> {
    const handler = handlerOf(program<In, Stored<Awaited<Out>>>(id, version, { queue: this.queue }), handle, options);
    if (this.handlers.has(nameOf(handler))) throw new TypeError(`${nameOf(handler)} has a handler already`);
    this.handlers.set(nameOf(handler), handler);
    return handler;
  }

  /**
   * Runs the worker as the whole program, until SIGINT or SIGTERM, and then exits. A second signal ends it at once.
   * If the service refuses the worker, the program exits with the cause.
   */
  async start(): Promise<never> {
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => this.stop());
    try {
      await this.run();
    } catch (error) {
      if (!(error instanceof ErrandError)) throw error;
      log(`the worker cannot serve the queue "${this.queue}": ${error.message}`);
      process.exit(1);
    }
    process.exit();
  }

  /** Runs the worker inside a larger program, and resolves when it has stopped. If the service refuses the worker, it rejects. */
  async run(): Promise<void> {
    if (this.handlers.size === 0) throw new ErrandError("it has no handlers; add one with worker.handle(id, version, handler)");
    if (this.#runner) throw new ErrandError("the worker is running already");
    const { logger = { info: log, warn: log }, stopTimeout = 15_000 } = this.#options;
    // Under `errand worker --serve` and on Lambda, the work comes from the process that started this one.
    const { ERRAND_WORK_URL: url, ERRAND_WORK_TOKEN: token = "" } = process.env;
    const [transport, handlers, served] = [new Transport(url ? { url, token } : this.#options), new Map(this.handlers), Boolean(url)];
    logger.info(`serving the queue "${this.queue}" at ${transport.url} with ${[...handlers.keys()].join(", ")}`);
    const stopTimeoutMs = milliseconds(stopTimeout);
    this.#runner = new Runner({ transport, queue: this.queue, handlers, concurrency: this.#concurrency, stopTimeoutMs, logger, served });
    try {
      await this.#runner.run();
    } finally {
      this.#runner = undefined;
    }
  }

  /** Begins a graceful stop. Interrupted attempts run again later, and spend no attempt. */
  stop(): void {
    this.#runner?.stop();
  }
}
