// The pieces that pages are made of.

import { withQuery } from "./api.js";
import { fill, h } from "./dom.js";
import { words } from "./format.js";

const NOTICE_MS = 5000;

const TONES = {
  succeeded: "good", continued: "good", running: "busy", fan_out: "busy", waiting: "wait", snoozed: "wait",
  failed: "bad", lost: "bad", timed_out: "bad", halted: "bad",
};

/** Returns the colour class of a state or an outcome; one that is new to us is plain. */
export const tone = (state) => TONES[state] ?? "plain";

export const badge = (state) => h(`span.badge.${tone(state)}`, words(state));

export const href = (path, query) => withQuery(`#/${path}`, query);

export const idLink = (section, id) => h("a.mono", { href: href(`${section}/${id}`), title: id }, id.slice(0, 8));

export const idLine = (what, id) => h("p.id", h("span.mono", id), copyButton(what, id));

export const scopeName = (scope) => [h("bdi", scope.tenant_id), h("span.muted", " / "), h("bdi", scope.namespace)];

export function heading(title, ...rest) {
  document.title = `${title} · Errand`;
  return h("div.heading", h("h1", h("bdi", title)), rest);
}

export const card = (title, ...children) => h("section.card", title && h("header", h("h2", title)), children);

/** A card with links or buttons beside its title. */
export const cardWith = (title, controls, ...children) => h("section.card", h("header", h("h2", title), controls), children);

export const empty = (title, ...hints) => h("div.empty", h("h3", title), hints.map((hint) => h("p", hint)));

export const banner = (toneName, title, ...children) => h(`div.banner.${toneName}`, h("strong", title), children);

export const failure = (error) => h("div.banner.bad", { role: "alert" }, h("strong", "That did not work"), h("p", error.message));

export const field = (label, control) => h("label.field", h("span", label), control);

export const button = (label, onclick, style = "") => h(`button${style}`, { type: "button", onclick }, label);

/** Buttons of which one is chosen. */
export const segments = (label, names, chosen, choose) => h("div.segments", { role: "group", "aria-label": label },
  names.map((name) => h("button", { type: "button", "aria-pressed": String(name === chosen), onclick: () => choose(name) }, name)));

/** Lists [name, value] pairs, leaving out those without a value. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value !== undefined && value !== null && value !== false);
  return h("dl.facts", given.map(([name, value]) => [h("dt", name), h("dd", value)]));
}

/** Shows [name, value, note] figures side by side. */
export const figures = (items) =>
  h("dl.figures", items.map(([name, value, note]) => h("div", h("dt", name), h("dd", value), note && h("dd.note", note))));

/** Columns are [title, cell(item), optional class]. */
export function table(columns, items) {
  const row = (item) => h("tr", columns.map(([, cell, style]) => h("td", { class: style }, cell(item))));
  const head = h("tr", columns.map(([title, , style]) => h("th", { scope: "col", class: style }, title)));
  return h("div.scroll", h("table", h("thead", head), h("tbody", items.map(row))));
}

let noticeTimer;

/** Tells the user, and a screen reader, what just happened. */
export function notify(text) {
  const notice = document.getElementById("notice");
  fill(notice, h("p", text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => fill(notice), NOTICE_MS);
}

export function copyButton(what, text) {
  const onclick = () => navigator.clipboard.writeText(text).then(() => notify("Copied."), (error) => notify(error.message));
  // Browsers offer the clipboard only over HTTPS and on loopback.
  return navigator.clipboard && h("button.quiet", { type: "button", onclick, "aria-label": `Copy ${what}` }, "Copy");
}
