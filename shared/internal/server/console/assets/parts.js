// The pieces that pages are made of.

import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { count, words } from "./format.js";

const TONES = new Map(
  Object.entries({
    good: ["succeeded", "continued", "active"],
    busy: ["running", "fan_out"],
    wait: ["waiting", "snoozed", "pending", "paused", "held", "retrying"],
    bad: ["failed", "lost", "timed_out", "halted"],
  }).flatMap(([name, states]) => states.map((state) => [state, name])),
);

/** Returns the colour class of a state or an outcome; one that is new to us is plain. */
export const tone = (state) => TONES.get(state) ?? "plain";

export const badge = (state) => h(`span.badge.${tone(state)}`, words(state));

export const href = (path, query) => withQuery(`#/${path}`, query);

export function go(path, query) {
  location.hash = href(path, query);
}

export const link = (path, query, ...children) => h("a", { href: href(path, query) }, ...children);

export const idLink = (section, id) => h("a.mono.short", { href: href(`${section}/${id}`), title: id }, id.slice(0, 8));

/** Shows a name of the user's. Text that runs right to left stays inside it. */
export const name = (text) => h("bdi", text);

export const message = (text) => h("pre.message", { dir: "auto" }, text);

export const heading = (title, ...rest) => h("div.heading", h("h1", name(title)), rest);

export const crumbs = (...children) => h("p.crumbs", ...children);

/** A card, with links or buttons beside its title. */
export const card = ({ title, controls }, ...children) =>
  h("section.card", { "aria-label": title }, title && h("header", h("h2", title), controls), children);

export const empty = (title, ...hints) =>
  h(
    "div.empty",
    h("h3", title),
    hints.map((hint) => hint && h("p", hint)),
  );

export const banner = (toneName, title, ...children) => h(`div.banner.${toneName}`, h("strong", title), children);

export const field = (label, control) => h("label.field", h("span", label), control);

export const textField = (label, fieldName, attributes) =>
  field(label, h("input", { name: fieldName, autocomplete: "off", spellcheck: false, ...attributes }));

/** A choice among [value, label] pairs. */
export function selectField(label, fieldName, choices, chosen, attributes) {
  const option = ([value, text]) => h("option", { value, selected: value === (chosen ?? "") }, text);
  return field(label, h("select", { name: fieldName, ...attributes }, choices.map(option)));
}

export const button = (label, onClick, style = "") => h(`button${style}`, { type: "button", onClick }, label);

/** Buttons for [value, label] pairs, of which one is chosen. */
export function segments(label, choices, chosen, choose) {
  const segment = ([value, text]) => h("button", { type: "button", "aria-pressed": value === chosen, onClick: () => choose(value) }, text);
  return h("div.segments", { role: "group", "aria-label": label }, choices.map(segment));
}

/** A footer with [label, turn] buttons. One that has no turn is greyed out, and keeps the keyboard's focus. */
export function stepper(position, turns) {
  const step = ([label, turn]) => h("button", { type: "button", key: label, "aria-disabled": !turn, onClick: turn || undefined }, label);
  return h("footer", h("span", position), h("div.actions", turns.filter(Boolean).map(step)));
}

/** Lists [name, value] pairs, leaving out those without a value. */
export function facts(pairs) {
  const given = (value) => value !== undefined && value !== null && value !== false;
  return h(
    "dl.facts",
    pairs.map(([term, value]) => given(value) && [h("dt", term), h("dd", value)]),
  );
}

/** Shows [name, value, note] figures side by side. */
export function figures(items) {
  const figure = ([term, value, note]) => h("div", h("dt", term), h("dd", value), note && h("dd.note", note));
  return h("dl.figures", items.filter(Boolean).map(figure));
}

/**
 * Columns are [title, cell(item), optional class], and one that is false is left out. keyOf names an item, so
 * that its row keeps the focus when it moves. On a narrow screen each row becomes a list of labelled values.
 */
export function table(columns, items, keyOf) {
  const shown = columns.filter(Boolean);
  const cell = (item, [title, content, style]) => {
    const value = content(item);
    return h("td", { class: style, "data-label": title }, value !== undefined && value !== null && value !== false && h("div", value));
  };
  const row = (item) =>
    h(
      "tr",
      { key: keyOf?.(item) },
      shown.map((column) => cell(item, column)),
    );
  const head = shown.map(([title, , style]) => h("th", { scope: "col", class: style }, title));
  return h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", items.map(row))));
}

/** A bar that is filled to done of total. */
export function meter(label, done, total, toneName = "busy") {
  const bar = { role: "progressbar", "aria-label": label, "aria-valuemin": 0, "aria-valuemax": total, "aria-valuenow": done };
  return h("div.track", bar, h(`div.${toneName}`, { style: { width: `${total > 0 ? Math.min(100, (100 * done) / total) : 0}%` } }));
}

/** A count, with a bar that compares it to the largest in its column. */
export const gauge = (n, largest, toneName) =>
  h("div.gauge", h("span", count(n)), h("div", { "aria-hidden": true }, meter("", n, largest, toneName)));
