// Client, worker and workflows for Errand, a durable task service. The module errand/testing runs a handler without one.

export { Client, type ClientOptions, type Submission, type Submitted, type TaskFilter, type TaskRef, type WaitOptions } from "./client.js";
export type { Duration } from "./duration.js";
export {
  Continue,
  ErrandError,
  Final,
  PayloadError,
  Permanent,
  Problem,
  RetryAfter,
  Snooze,
  StepError,
  Stopped,
  TaskFailed,
  TimedOut,
  UnexpectedReply,
  Unreachable,
  WaitTimeout,
  Withdrawn,
} from "./errors.js";
export type { HandleOptions, Handler } from "./handler.js";
export type { Job, Started } from "./job.js";
export type { Json, Stored } from "./json.js";
export type { Failure, FanOutCounts, Member, Progress, Reversed, State, Step, Task } from "./models.js";
export { type CallOptions, type FanOutOptions, type Priority, type Program, program, type Schema, type SubmitOptions } from "./program.js";
export type { Logger } from "./runner.js";
export type { Schedule, ScheduleOptions } from "./schedules.js";
export { Worker, type WorkerOptions } from "./worker.js";
