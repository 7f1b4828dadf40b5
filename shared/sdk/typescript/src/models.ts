// What the service reports. A later release may add states, codes and reasons.

import type { Json } from "./json.js";
import { check, type Schema } from "./program.js";

/** Where a task or a member is in its life. */
export type State = "queued" | "running" | "waiting" | "succeeded" | "failed" | "cancelled";

/** Why a task, a member or a step did not succeed. */
export interface Failure {
  code: string;
  message: string;
}

/** How far a handler says that it has come. */
export interface Progress {
  done: number;
  total?: number;
  message?: string;
}

/** The state of a fan-out, and how many of its members are in each state. */
export interface FanOutCounts {
  state: "running" | "succeeded" | "failed" | "cancelled";
  total: number;
  pending: number;
  active: number;
  succeeded: number;
  failed: number;
  cancelled: number;
  /** The index of the member that decided a race. */
  winner?: number;
}

/** A task at one moment. Lists and batches leave out data, checkpoint and result. */
export interface Task {
  taskId: string;
  runId: string;
  state: State;
  attempt: number;
  tenantId: string;
  namespace: string;
  queue: string;
  program: { id: string; version: string };
  createdAt: Date;
  runAt?: Date;
  startedAt?: Date;
  endedAt?: Date;
  correlationKey?: string;
  priority?: string;
  waitReason?: string;
  waitUntil?: Date;
  waitingFor?: string[];
  limit?: string;
  error?: Failure;
  fanOut?: FanOutCounts;
  progress?: Progress;
  progressSequence?: number;
  parentId?: string;
  schedule?: string;
  scheduledFor?: Date;
  undo?: "held" | "running" | "succeeded" | "failed";
  final?: boolean;
  canRetry: boolean;
  retryRefusal?: string;
  needsFreshRetry?: boolean;
  missingPayloads?: string[];
  data?: Json;
  checkpoint?: Json;
  result?: Json;
}

/** One item of a fan-out and what became of it. Only a member that succeeded has a result. */
export interface Member<Out = Json> {
  index: number;
  state: State;
  attempt: number;
  data?: Json;
  result?: Out;
  error?: Failure;
  missingPayloads?: string[];
}

/** A stored step of a workflow. */
export interface Step {
  name: string;
  kind: string;
  state: "pending" | "succeeded" | "failed";
  createdAt: Date;
  endedAt?: Date;
  /** The task that the step starts, if it starts one. */
  taskId?: string;
  result?: Json;
  error?: Failure;
}

/** Tells an undo about the step that it takes back. Without a result, the step's work may have been done all the same. */
export interface Reversed {
  step: string;
  effectKey: string;
  result?: Json;
}

const PAYLOADS = new Set(["data", "checkpoint", "result"]);
const TIMES = /(_at|until|since|scheduled_for|waiting_tick)$|^next$/;

/** Returns a reply with names in camel case and times as Dates. Payloads stay as they are. */
export function fromReply<T>(reply: unknown): T {
  return convert("", reply) as T;
}

function convert(name: string, value: unknown): unknown {
  if (PAYLOADS.has(name)) return value;
  if (typeof value === "string") return TIMES.test(name) ? new Date(value) : value;
  if (Array.isArray(value)) return value.map((item) => convert(name, item));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [key.replace(/_(.)/g, (_, c) => c.toUpperCase()), convert(key, field)]),
  );
}

/** Returns a member of a fan-out, with its result checked. */
export function readMember<Out>(reply: unknown, schema?: Schema<Out>): Member<Out> {
  const member = fromReply<Member<Out>>(reply);
  if (member.state !== "succeeded" || member.missingPayloads?.includes("result")) return member;
  return { ...member, result: check(schema, member.result ?? null, `the result of member ${member.index}`) };
}

/** Reports whether a task has succeeded, failed or been cancelled. */
export function hasEnded({ state }: Task): boolean {
  return state === "succeeded" || state === "failed" || state === "cancelled";
}
