// The schedules of a client's scope.

import { randomUUID } from "node:crypto";
import { type Duration, milliseconds } from "./duration.js";
import { Problem } from "./errors.js";
import { keyHeader, type Query, type Request, type Transport } from "./http.js";
import { type Json, raw } from "./json.js";
import { fromReply, type State, type Task } from "./models.js";
import { type AttemptOptions, nameOf, type Program, requestFields } from "./program.js";

/** When a schedule ticks, and the options of its tasks. It needs either `cron` or `every`. */
export interface ScheduleOptions extends AttemptOptions {
  cron?: string;
  /** An IANA zone, for `cron`. Default UTC. */
  timeZone?: string;
  every?: Duration;
  overlap?: "skip" | "allow" | "queue";
  /** How old a tick may be and still run after an outage. Default one hour. */
  catchUp?: Duration;
  jitter?: Duration;
  correlationKey?: string;
}

/** A schedule at one moment. A list leaves out its task's data. */
export interface Schedule {
  name: string;
  task: { queue: string; program: { id: string; version: string }; data?: Json };
  cron?: string;
  timeZone?: string;
  everyMs?: number;
  overlap: "skip" | "allow" | "queue";
  paused: boolean;
  next: Date[];
  latest: { scheduledFor: Date; taskId: string; state?: State }[];
  skipped: number;
  missed: number;
}

/** What `client.schedules` is. */
export class Schedules {
  readonly #transport: Transport;
  readonly #scope: Query;

  /** @internal */
  constructor(transport: Transport, scope: Query) {
    this.#transport = transport;
    this.#scope = scope;
  }

  /** Creates or replaces a schedule. A paused one stays paused. */
  async put<In>(name: string, program: Program<In, unknown>, data: NoInfer<In>, options: ScheduleOptions): Promise<Schedule> {
    const { cron, timeZone, every, overlap, catchUp, jitter, ...rest } = options;
    const [every_ms, catch_up_ms, jitter_ms] = [every, catchUp, jitter].map((span) => (span === undefined ? span : milliseconds(span)));
    const task = { ...requestFields(program, rest, "default"), data: raw(data, `the data for ${nameOf(program)}`) };
    return this.#request("PUT", name, "", { body: { cron, time_zone: timeZone, every_ms, overlap, catch_up_ms, jitter_ms, task } });
  }

  /** Returns a schedule with its next times and its latest tasks. */
  get(name: string): Promise<Schedule> {
    return this.#request("GET", name);
  }

  /** Yields the scope's schedules. */
  async *list(): AsyncGenerator<Schedule> {
    for await (const schedule of this.#transport.items("/v1/schedules", this.#scope)) yield fromReply(schedule);
  }

  /** Deletes a schedule. Tasks that it has started go on. */
  async delete(name: string): Promise<void> {
    await this.#request("DELETE", name);
  }

  /** Stops a schedule's ticks. */
  pause(name: string): Promise<Schedule> {
    return this.#request("POST", name, "/pause");
  }

  /** Ends a pause. */
  resume(name: string): Promise<Schedule> {
    return this.#request("POST", name, "/resume");
  }

  /** Starts the schedule's task now. */
  async run(name: string, { idempotencyKey = randomUUID() }: { idempotencyKey?: string } = {}): Promise<Task> {
    return this.#request("POST", name, "/run", { headers: keyHeader(idempotencyKey) });
  }

  /** Starts the tasks of up to 1,000 ticks from `from` to `to` inclusive, and returns how many had none before. */
  async backfill(name: string, from: Date, to: Date): Promise<number> {
    return (await this.#request<{ started: number }>("POST", name, "/backfill", { body: { from, to } })).started;
  }

  async #request<T>(method: string, name: string, action = "", request: Request = {}): Promise<T> {
    // Other text could name another route.
    if (!/^[\w.-]{1,128}$/.test(name) || name === "." || name === "..") {
      throw new Problem(
        400,
        "invalid_input",
        `a schedule's name is 1 to 128 letters, digits, ".", "_" and "-", not ${JSON.stringify(name)}`,
      );
    }
    return fromReply((await this.#transport.request(method, `/v1/schedules/${name}${action}`, { ...request, query: this.#scope })).body);
  }
}
