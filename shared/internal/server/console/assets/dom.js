// The only way in which the console builds a page. Strings become text, never markup. Preact compares each
// new description of the page with the last, so a refresh keeps the reader's focus, selection and scroll position.

import { createElement } from "./preact.js";

// Controls and formatting characters, such as U+202E, which reverses the text after it. Tabs, line feeds and
// the two joiners are left alone, since ordinary text and emoji need them.
const INVISIBLE = /((?![\t\n\u200c]|\u200d)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/gu;

const escaped = (character) => character.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Spells the invisible characters of a text as JSON escapes, for places that take no elements. */
export const spelled = (text) => text.replace(INVISIBLE, escaped);

function visible(child) {
  if (Array.isArray(child)) return child.map(visible);
  if (typeof child !== "string" || child.search(INVISIBLE) < 0) return child;
  const mark = (character) => createElement("mark", { title: "An invisible character" }, escaped(character));
  return child.split(INVISIBLE).map((piece, i) => (i % 2 === 0 ? piece : mark(piece)));
}

/** Describes an element by "tag.class", optional attributes, and children. Null, undefined and false stand for nothing. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return createElement(tag, { class: classes.join(" ") || undefined, ...attributes }, ...visible(children));
}

/** Describes a form that hands its fields to submit instead of leaving the page. */
export function form(selector, { submit, ...attributes }, ...children) {
  function onSubmit(event) {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.currentTarget)));
  }
  return h(`form${selector}`, { ...attributes, onSubmit }, ...children);
}
