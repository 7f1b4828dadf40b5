// A list that grows by pages.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { button, empty, failure } from "./parts.js";

const PAGE_ITEMS = 25;
// A filtered page may be empty, so one click reads several pages, up to this limit.
const MAX_PAGES_AT_ONCE = 8;

/**
 * Reads the first items of a list and returns an element that offers the rest.
 * draw(items) shows them, and none stands in for a list without any.
 */
export async function paged(path, query, draw, none, pageItems = PAGE_ITEMS) {
  const element = h("div", { tabindex: -1 });
  const items = [];
  let cursor;

  async function read() {
    const wanted = items.length + pageItems;
    for (let pages = 0; pages < MAX_PAGES_AT_ONCE && cursor !== null && items.length < wanted; pages++) {
      const page = await get(path, { ...query, limit: pageItems, cursor });
      items.push(...page.items);
      cursor = page.next_cursor;
    }
  }

  async function readMore(event) {
    event.target.disabled = true;
    await read().then(() => show(), show);
    (element.querySelector(":scope > footer button") ?? element).focus({ preventScroll: true });
  }

  function show(error) {
    const nothing = cursor === null ? none : empty("Nothing so far", "There is more to look through.");
    const more = cursor !== null && h("footer", `${count(items.length)} shown`, button("Load more", readMore));
    fill(element, items.length > 0 ? draw(items) : nothing, error && failure(error), more);
  }

  await read();
  show();
  return element;
}
