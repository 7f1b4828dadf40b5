// How every page loads and stays current.
//
// A page is an async function that takes a Visit, reads through it, and returns the whole page. It is called again
// each second and after each reply. Only the first read of something waits for the service. Later ones return what
// was last read and, if that is due, read it again in the background. So no page has timers or state of its own.

import { get, withQuery } from "./api.js";

/** How often a read is repeated, unless it says otherwise. Each is billed on AWS. */
export const USUAL_MS = 5000;
/** For what seldom changes, or is costly to read. */
export const SLOW_MS = 15_000;
// A value counts as old once its next read is this late.
const LATE_MS = 3000;

/** One stay on one URL. */
export class Visit {
  #reads = new Map();
  #round = 0;
  #expiries = 0;
  #left = false;
  #redraw;

  /** While it is set, nothing is read again merely because time has passed. */
  paused = false;

  constructor({ section, id, query }, redraw) {
    Object.assign(this, { section, id, query });
    this.#redraw = (options) => this.#left || redraw(options);
  }

  /** Returns the reply of a route. The options are those of load, and keepText. */
  read(path, query, options = {}) {
    return this.load(withQuery(path, query), () => get(path, query, options.keepText), options);
  }

  /**
   * Returns what fetchValue last gave for this key, or throws its error. It is called again after everyMS, which
   * may be a function of the value, and as soon as version differs. A passing fault leaves the last value in use.
   */
  async load(key, fetchValue, { everyMS = USUAL_MS, version } = {}) {
    if (!this.#reads.has(key)) this.#reads.set(key, {});
    const read = this.#reads.get(key);
    const wanted = JSON.stringify([this.#expiries, version]);
    read.round = this.#round;
    if (!read.pending && (read.version !== wanted || (!this.paused && performance.now() >= read.dueAt))) {
      read.version = wanted;
      read.pending = this.#fetch(read, fetchValue, everyMS);
    }
    if (!read.last && !read.error) await read.pending;
    if (this.#left) await new Promise(() => {});
    if (!read.last) throw read.error;
    return read.last.value;
  }

  async #fetch(read, fetchValue, everyMS) {
    const startedAt = performance.now();
    try {
      const value = await fetchValue();
      read.dueAt = performance.now() + (typeof everyMS === "function" ? everyMS(value) : everyMS);
      [read.last, read.error] = [{ value, startedAt }, undefined];
    } catch (error) {
      read.dueAt = performance.now() + (error.passing ? USUAL_MS : SLOW_MS);
      [read.last, read.error] = [error.passing ? read.last : undefined, error];
    }
    read.pending = undefined;
    this.#redraw();
  }

  /** Calls a page. It resolves to undefined if a later call has begun meanwhile. */
  async run(page) {
    const round = ++this.#round;
    const content = await page(this);
    if (round !== this.#round) return undefined;
    for (const [key, read] of this.#reads) if (read.round !== round) this.#reads.delete(key);
    return content;
  }

  /** Ends the visit. A call of its page that is still waiting goes no further, so it cannot change the next page's URL or history. */
  leave() {
    this.#left = true;
  }

  /** Reads everything again now, as after a change. */
  refresh = () => {
    this.#expiries++;
    this.#redraw();
  };

  /** Says how old the oldest value on the page is, if any is overdue, and what fault keeps it from being read again. */
  staleness() {
    const now = performance.now();
    const shown = [...this.#reads.values()].filter((read) => read.last);
    const old = shown.filter((read) => read.error || this.paused || now > read.dueAt + LATE_MS);
    if (old.length === 0) return undefined;
    return { ageMS: now - Math.min(...old.map((read) => read.last.startedAt)), error: old.find((read) => read.error)?.error };
  }

  /** Returns a choice that the reader made on this page. It lives in the browser's history, so going back restores it. */
  recall(name) {
    return history.state?.[name];
  }

  remember(name, value) {
    history.replaceState({ ...history.state, [name]: value }, "");
    this.#redraw({ loading: true });
  }
}
