// Programs, their schemas, and the options with which their tasks are started.

import { inspect } from "node:util";
import { type Duration, milliseconds } from "./duration.js";
import { messageOf, PayloadError } from "./errors.js";
import type { Json } from "./json.js";

/** Checks a value from JSON, and returns it or throws. It is a function, or an object with a method `parse` as Zod makes. */
export type Schema<T> = { parse(value: unknown): T } | ((value: unknown) => T);

/** Names the code that runs a task, in whatever language, with the types of its data and its result. */
export interface Program<In = Json, Out = Json> {
  readonly id: string;
  readonly version: string;
  /** Where its tasks go unless a call names another queue. */
  readonly queue?: string;
  readonly result?: Schema<Out>;
  /** Only carries the type of the data. It is never set. */
  readonly takes?: (data: In) => void;
}

/** Returns a program that is served elsewhere. With `result`, every result is checked before it is returned. */
export function program<In = Json, Out = Json>(
  id: string,
  version: string,
  options: { queue?: string; result?: Schema<Out> } = {},
): Program<In, Out> {
  for (const part of [id, version]) {
    if (typeof part !== "string" || !/^[a-z0-9._-]{1,128}$/.test(part) || part === "." || part === "..") {
      throw new TypeError(`a program's id and version are strings of 1 to 128 of a-z, 0-9, ".", "_" and "-", not ${inspect(part)}`);
    }
  }
  return { id, version, ...options };
}

/** Returns id@version. */
export function nameOf({ id, version }: { id: string; version: string }): string {
  return `${id}@${version}`;
}

/** Returns what a schema makes of a value. Without a schema, the type is taken on trust. */
export function check<T>(schema: Schema<T> | undefined, value: unknown, what: string): T {
  try {
    if (schema === undefined) return value as T;
    return "parse" in schema ? schema.parse(value) : schema(value);
  } catch (error) {
    throw new PayloadError(`${what} does not fit its schema: ${messageOf(error)}`, { cause: error });
  }
}

/** Which tasks go first. */
export type Priority = "high" | "normal" | "low";

/** Where and how often a task or a member runs. */
export interface AttemptOptions {
  queue?: string;
  /** Default 3. */
  maxAttempts?: number;
  /** Default 5 seconds. */
  retryDelay?: Duration;
  /** From a minute to a day. Default 5 minutes. */
  attemptTimeout?: Duration;
}

/** The options of a child, a detached task or an undo. */
export interface CallOptions extends AttemptOptions {
  correlationKey?: string;
  runAt?: Date;
}

/** The options of a submission. */
export interface SubmitOptions extends CallOptions {
  /** Replaces the content as the task's identity. */
  idempotencyKey?: string;
  priority?: Priority;
}

/** The options of a fan-out. Those about attempts apply to each member. */
export interface FanOutOptions extends AttemptOptions {
  maxConcurrency?: number;
  mode?: "all" | "all_settled" | "race";
  maxFailures?: number;
}

/** Returns the fields of an object under the names that the service uses: runAt becomes run_at. */
export function snakeCase(options: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(options).map(([name, value]) => [name.replace(/[A-Z]/g, (c) => `_${c.toLowerCase()}`), value]));
}

/** Returns a program and options as the fields of a request. An unknown option is passed on, and the service refuses it by name. */
export function requestFields(target: Program<never, unknown>, options: AttemptOptions, defaultQueue?: string): Record<string, unknown> {
  if (typeof target?.id !== "string")
    throw new TypeError(`a program is a handler or comes from program(id, version), not ${inspect(target)}`);
  const { queue = target.queue ?? defaultQueue, maxAttempts, retryDelay, attemptTimeout, ...rest } = options;
  const hasPolicy = maxAttempts !== undefined || retryDelay !== undefined;
  return {
    ...snakeCase(rest),
    program: { id: target.id, version: target.version },
    queue,
    retry_policy: hasPolicy ? { max_attempts: maxAttempts ?? 3, retry_delay_ms: milliseconds(retryDelay ?? 5000) } : undefined,
    attempt_timeout_ms: attemptTimeout === undefined ? undefined : milliseconds(attemptTimeout),
  };
}
