// The errors that the package throws, and those with which a handler chooses its outcome.

import type { Duration } from "./duration.js";
import type { Task } from "./models.js";

/** The base of the errors that this package throws. */
export class ErrandError extends Error {
  override name = "ErrandError";
}

/** A request got no reply. */
export class Unreachable extends ErrandError {
  override name = "Unreachable";
}

/** Something other than Errand answered, such as a gateway or another service at a wrong URL. */
export class UnexpectedReply extends ErrandError {
  override name = "UnexpectedReply";

  constructor(
    url: string,
    readonly status: number,
    body: string,
  ) {
    const excerpt = JSON.stringify(body.slice(0, 200));
    super(`${url} answered ${status} with something that is not an Errand reply; check the URL and any gateway: ${excerpt}`);
  }
}

/** The service refused a request. Match on `code`; `pointer` is the JSON pointer of bad input. */
export class Problem extends ErrandError {
  override name = "Problem";

  constructor(
    readonly status: number,
    readonly code: string,
    readonly detail: string,
    readonly pointer = "",
  ) {
    const hint = code === "unauthenticated" ? " (the token comes from the option token or ERRAND_TOKEN)" : "";
    super(`${code}${pointer && ` at ${pointer}`}: ${detail}${hint}`);
  }
}

/** A value cannot be written as JSON, or JSON does not fit its schema. It fails a task without a retry. */
export class PayloadError extends ErrandError {
  override name = "PayloadError";
}

/** A task whose result was asked for failed, was cancelled, or has lost its stored result. */
export class TaskFailed extends ErrandError {
  override name = "TaskFailed";
  readonly code: string;

  constructor(readonly task: Task) {
    const { code, message } = task.error ?? { code: task.state, message: "no reason was recorded" };
    super(`task ${task.taskId} (${task.program.id}@${task.program.version}) has no result: ${code}: ${message}`);
    this.code = code;
  }
}

/** A client stopped waiting for a task. The task goes on. */
export class WaitTimeout extends ErrandError {
  override name = "WaitTimeout";
}

/** A step has failed for good. Every replay throws it again, and if it escapes the task fails without a retry. */
export class StepError extends ErrandError {
  override name = "StepError";

  constructor(
    readonly step: string,
    readonly code: string,
    readonly detail: string,
  ) {
    super(`the step "${step}" failed: ${detail}`);
  }
}

/** No signal came in time, or a child's last attempt ran past its timeout. */
export class TimedOut extends StepError {
  override name = "TimedOut";
}

/** Another step ended this one: it lost a `first`, or was withdrawn. */
export class Withdrawn extends StepError {
  override name = "Withdrawn";
}

/** The reason of `job.signal`: the task was cancelled, the attempt timed out or has ended, or the worker is stopping. */
export class Stopped extends ErrandError {
  override name = "Stopped";
}

/** Throw it for an error that another attempt would not fix. The task fails at once, and an operator can still retry it. */
export class Permanent extends Error {
  override name = "Permanent";
}

/** Throw it to give the work up for good. The task's undos run, and an operator can only start it afresh. */
export class Final extends Permanent {
  override name = "Final";
}

/** Throw it to fail the attempt and choose the delay before the next one, up to a day. */
export class RetryAfter extends Error {
  override name = "RetryAfter";

  constructor(
    message: string,
    readonly delay: Duration,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/**
 * Throw it to run again after `delay` without spending an attempt.
 * With `holdLimit`, nothing else starts for this task's key of that limit until the delay is over.
 */
export class Snooze extends Error {
  override name = "Snooze";

  constructor(
    readonly delay: Duration,
    readonly options: { holdLimit?: string } = {},
  ) {
    super("the handler asked to run again later");
  }
}

/** Throw it to start the task again as new: the same id, with new data and no steps or checkpoint. */
export class Continue extends Error {
  override name = "Continue";

  constructor(readonly data: unknown) {
    super("the handler asked to continue as new");
  }
}

/** Returns the message of anything that was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
