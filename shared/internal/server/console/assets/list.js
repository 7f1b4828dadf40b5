// Every list in the console: one page at a time, kept current, with the page remembered in the browser's history.

import { get, withQuery } from "./api.js";
import { h } from "./dom.js";
import { count, when } from "./format.js";
import { empty, stepper } from "./parts.js";
import { SLOW_MS, USUAL_MS } from "./visit.js";

const PAGE_ITEMS = 50;
// A filtered reply may be short or empty, so one page of the console takes up to this many.
const MAX_REQUESTS = 8;

/**
 * Reads up to size items from a cursor on. next is null at the end of the list.
 * sliding() returns parameters that move with the clock, such as the start of the last hour.
 */
export async function readPage(path, query, { size = PAGE_ITEMS, cursor, keepText, sliding } = {}) {
  query = { ...query, ...sliding?.() };
  const page = { items: [], next: cursor, requests: 0, at: new Date().toISOString() };
  while (page.requests < MAX_REQUESTS && page.next !== null && page.items.length < size) {
    const reply = await get(path, { ...query, limit: size - page.items.length, cursor: page.next }, keepText);
    page.requests++;
    page.items.push(...reply.items);
    // A pipeline's output has no last cursor. It returns the same one when nothing follows.
    page.next = reply.next_cursor === page.next ? null : (reply.next_cursor ?? null);
  }
  return page;
}

/**
 * Reads the page of a list that the reader is on, and returns its items with a footer that leads to the others.
 * size, keepText and sliding are as for readPage, everyMS and version as for Visit.load. labels name the two directions.
 */
export async function page(visit, path, query, { labels = ["Newer", "Older"], everyMS = USUAL_MS, version, ...options } = {}) {
  const name = withQuery(path, query);
  const trail = visit.recall(name) ?? [];
  const cursor = trail.at(-1);
  const fetchPage = () => readPage(path, query, { ...options, cursor });
  let found;
  try {
    // A page that takes several requests is read less often, so that no list costs more than another.
    found = await visit.load(`${name} at ${cursor}`, fetchPage, { everyMS: ({ requests }) => everyMS * requests, version });
  } catch (error) {
    if (cursor && error.code === "cursor_expired") visit.remember(name, []);
    throw error;
  }

  const { items, next, requests, at } = found;
  const turn = (to) => (event) => {
    const card = event.currentTarget.closest(".card");
    if (card.getBoundingClientRect().top < 0) card.scrollIntoView();
    visit.remember(name, to);
  };
  const turns = [
    trail.length > 1 && ["First page", turn([])],
    [labels[0], trail.length > 0 && turn(trail.slice(0, -1))],
    [labels[1], next !== null && turn([...trail, next])],
  ];
  const whole = trail.length === 0 && next === null;
  const slow = Number.isFinite(everyMS) && everyMS * requests > SLOW_MS && [" · read ", when(at)];
  const footer = (!whole || slow) && stepper([`Page ${count(trail.length + 1)}`, slow], turns);
  return { items, footer, whole, more: next !== null };
}

/** Shows a page with draw(items). none stands in for a list that is empty. */
export function showPage({ items, footer, whole, more }, draw, none) {
  if (items.length > 0) return [draw(items), footer];
  if (whole) return [none, footer];
  return [more ? empty("Nothing so far", "There is more to look through.") : empty("Nothing further"), footer];
}

/** Reads a page and shows it. The options are those of page, with draw and none. */
export async function list(visit, path, query, { draw, none, ...options }) {
  return showPage(await page(visit, path, query, options), draw, none);
}

/** Resolves to a part of a page or, if that cannot be read, to the reason, so that the rest of the page still shows. */
export function orTrouble(visit, part) {
  return part.catch((error) => {
    if (error.passing === undefined) throw error;
    const again = error.passing && h("button", { type: "button", onClick: visit.refresh }, "Try again");
    return empty("This cannot be shown", error.message, again);
  });
}
