// The outcomes that end an attempt, and which error leads to which.

import { inspect } from "node:util";
import { milliseconds } from "./duration.js";
import { Continue, Final, messageOf, PayloadError, Permanent, RetryAfter, Snooze, StepError } from "./errors.js";
import { type RawJson, raw } from "./json.js";

const MAX_ERROR_CHARACTERS = 2048;
const MAX_RETRY_DELAY_MS = 86_400_000;
const FRAMES_IN_AN_ERROR = 5;
const MAX_CAUSES = 3;
const OUR_FOLDER = new URL(".", import.meta.url).pathname;

export interface Failed {
  kind: "failed";
  error: string;
  retryable?: false;
  final?: true;
  retry_after_ms?: number;
}

/** How an attempt ended, as the settle route takes it. */
export type Outcome =
  | Failed
  | { kind: "succeeded"; result: RawJson }
  | { kind: "snoozed"; delay_ms: number; hold_limit?: string }
  | { kind: "continued"; data: RawJson }
  | { kind: "suspended"; steps: string[]; store?: RawJson[] };

/** Returns the outcome of a failed attempt. */
export function failure(message: string, fields?: Partial<Failed>): Failed {
  return { kind: "failed", error: message.slice(0, MAX_ERROR_CHARACTERS).toWellFormed(), ...fields };
}

/** Returns the outcome for an error that another attempt would only repeat. */
export function permanentFailure(message: string): Failed {
  return failure(message, { retryable: false });
}

/** Reports a failure that another attempt may follow. */
export function isRetryable(outcome: Outcome): outcome is Failed & { retryable: undefined } {
  return outcome.kind === "failed" && outcome.retryable !== false;
}

/** Reports that the handler gave the work up for good. */
export function isFinal(outcome: Outcome | undefined): boolean {
  return outcome?.kind === "failed" && outcome.final === true;
}

/** Returns the outcome that an error from a handler or a step asks for. */
export function outcomeOf(error: unknown): Outcome {
  try {
    if (error instanceof Snooze) return { kind: "snoozed", delay_ms: milliseconds(error.delay), hold_limit: error.options.holdLimit };
    if (error instanceof Continue) return { kind: "continued", data: raw(error.data, "the data to continue with") };
    if (error instanceof RetryAfter)
      return failure(error.message, { retry_after_ms: Math.min(milliseconds(error.delay), MAX_RETRY_DELAY_MS) });
  } catch (fault) {
    return permanentFailure(messageOf(fault));
  }
  if (error instanceof Final) return failure(error.message, { retryable: false, final: true });
  if (error instanceof Permanent || error instanceof StepError || error instanceof PayloadError) return permanentFailure(error.message);
  return failure(describe(error, MAX_CAUSES) + whereThrown(error));
}

function describe(error: unknown, causes: number): string {
  if (!(error instanceof Error)) return typeof error === "string" ? error : inspect(error);
  return `${error.name}: ${error.message}${error.cause !== undefined && causes > 0 ? `: ${describe(error.cause, causes - 1)}` : ""}`;
}

/** Returns the innermost frames of the user's code in an error's stack, a line for each. */
export function whereThrown(error: unknown): string {
  const frames = error instanceof Error ? (String(error.stack).match(/\n {4}at .*/g) ?? []) : [];
  return frames
    .filter((frame) => !frame.includes(OUR_FOLDER) && !frame.includes("node:"))
    .slice(0, FRAMES_IN_AN_ERROR)
    .join("");
}
