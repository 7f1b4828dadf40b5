// Keeps a broken worker from using up the attempts of a whole queue, by the same rules as the Go worker.
//
// While a program's attempts keep failing at once, the worker starts only one after each pause and gives the others back unspent,
// so that healthy workers get them. The first attempt that goes well ends that.

/** A failure within this time suggests that the worker is broken, rather than the task. */
export const AT_ONCE_MS = 1000;

// A program is slowed after this many failures in a row, and one more for each attempt that has gone well, up to the maximum.
const [MIN_FAILURES, MAX_FAILURES] = [3, 16];
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [1000, 10_000];
/** A task waits a pause for each of its attempts, up to this many, so that those with the most attempts left are tried. */
const MAX_PAUSES = 3;
// Tasks that are given back return one at a time, so that a backlog does not circle at full speed.
const [RETURNS_PER_PAUSE, MAX_GIVE_BACK_MS] = [20, 300_000];

/** How one program has fared on this worker. */
export class Slowdown {
  #good = 0;
  #failures = 0;
  #firstFailed = "";
  #pauses = 0;
  #pausedAt = 0;
  #lastReturn = 0;

  get #pause(): number {
    return Math.min(FIRST_PAUSE_MS * 2 ** (this.#pauses - 1), LONGEST_PAUSE_MS);
  }

  /** Returns the milliseconds until an attempt with this number may start. They are not positive if one may now. */
  untilNextTry(attempt = 1): number {
    return this.#pauses && this.#pause * Math.min(attempt, MAX_PAUSES) - (performance.now() - this.#pausedAt);
  }

  /** Returns 0 if the attempt may start, and otherwise the milliseconds for which to give it back. */
  admit(attempt: number): number {
    if (this.#pauses === 0) return 0;
    const now = performance.now();
    if (this.untilNextTry(attempt) <= 0) {
      [this.#pauses, this.#pausedAt] = [this.#pauses + 1, now];
      return 0;
    }
    const delay = Math.ceil(Math.min(Math.max(this.#lastReturn - now, 0) + this.#pause / RETURNS_PER_PAUSE, MAX_GIVE_BACK_MS));
    this.#lastReturn = now + delay;
    return delay;
  }

  /** Notes how an attempt went, and reports whether that begins a slowdown. One task that always fails begins none. */
  record(effectKey: string, failedAtOnce: boolean): boolean {
    if (!failedAtOnce) {
      [this.#good, this.#failures, this.#pauses, this.#lastReturn] = [this.#good + 1, 0, 0, 0];
      return false;
    }
    if (++this.#failures === 1) this.#firstFailed = effectKey;
    if (this.#pauses > 0 || this.#failures < Math.min(MIN_FAILURES + this.#good, MAX_FAILURES) || effectKey === this.#firstFailed)
      return false;
    [this.#pauses, this.#pausedAt] = [1, performance.now()];
    return true;
  }
}
