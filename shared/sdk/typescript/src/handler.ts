// A function that serves a program.

import type { Attempt } from "./attempt.js";
import { type Duration, milliseconds } from "./duration.js";
import { backoff } from "./http.js";
import { Job } from "./job.js";
import { asSpelledIn, raw } from "./json.js";
import { isRetryable, type Outcome, outcomeOf } from "./outcome.js";
import { check, nameOf, type Program, type Schema } from "./program.js";

/** How one program is handled. */
export interface HandleOptions<In> {
  /** Checks the data before the handler gets it. Data that does not fit fails the task without a retry. */
  data?: Schema<In>;
  /** The delay between attempts doubles from `first` up to `longest`, in place of the task's own retry delay. */
  backoff?: { first: Duration; longest: Duration };
}

/** What Worker.handle returns. It is also the Program to submit or call, with the function's types. */
export interface Handler<In, Out> extends Program<In, Out> {
  /** @internal Runs the function for one attempt. onError gets what it threw, if a retry may follow. */
  attempt(attempt: Attempt, onError?: (error: unknown) => void): Promise<Outcome>;
}

/** Makes a Handler of a function. */
export function handlerOf<In, Out>(
  program: Program<In, Out>,
  handle: (job: Job<In>) => unknown,
  options: HandleOptions<In>,
): Handler<In, Out> {
  if (typeof handle !== "function") throw new TypeError(`the handler of ${nameOf(program)} must be a function that takes the job`);
  const [first, longest] = options.backoff ? [milliseconds(options.backoff.first), milliseconds(options.backoff.longest)] : [0, 0];
  if (options.backoff && !(first > 0 && first <= longest && longest <= milliseconds({ days: 1 }))) {
    throw new RangeError(`the backoff of ${nameOf(program)} needs 0 < first <= longest <= a day`);
  }
  return {
    ...program,
    async attempt(attempt, onError) {
      const { claim } = attempt;
      const outcome = await attempt.run(async () => {
        try {
          const result = await handle(new Job(attempt, check(options.data, claim.data, `the data for ${nameOf(program)}`)));
          return { kind: "succeeded", result: raw(asSpelledIn(claim, "data", result), "the result") };
        } catch (error) {
          const asked = outcomeOf(error);
          if (isRetryable(asked) && !attempt.stopReason) onError?.(error);
          return asked;
        }
      });
      if (first > 0 && isRetryable(outcome)) outcome.retry_after_ms ??= backoff(claim.dispatch.attempt, first, longest);
      return outcome;
    },
  };
}
