// Shows a payload, which is JSON text from start to finish.

import { fill, h } from "./dom.js";
import { count, plural } from "./format.js";
import { indent } from "./json.js";
import { button, cardWith, copyButton } from "./parts.js";

// Longer payloads are neither indented nor coloured, which would stall the page.
const MAX_STYLED_CHARS = 20_000;
const MAX_INLINE_CHARS = 160;

export function jsonBlock(label, text) {
  const block = h("pre.json", { tabindex: 0, role: "group", "aria-label": label });
  if (text.length <= MAX_STYLED_CHARS) {
    fill(block, [...indent(text)].map(([kind, piece]) => (kind ? h(`span.${kind}`, piece) : piece)));
    return block;
  }
  fill(block, text.slice(0, MAX_STYLED_CHARS), "…");
  const showAll = () => {
    fill(block, text);
    more.remove();
  };
  const more = h("footer", `The first ${count(MAX_STYLED_CHARS)} characters of ${count(text.length)}.`, button("Show all", showAll));
  return [block, more];
}

export function payloadCard(title, text) {
  if (text === undefined) return null;
  const size = h("span.muted", plural(new Blob([text]).size, "byte"));
  return cardWith(title, [size, copyButton(title, text)], jsonBlock(title, text));
}

/** Shows a payload in a table's cell; a long one opens on request. */
export function inlinePayload(text) {
  if (text === undefined) return null;
  if (text.length <= MAX_INLINE_CHARS) return h("code.inline", text);
  const details = h("details", h("summary", h("code.inline", `${text.slice(0, MAX_INLINE_CHARS)}…`)));
  details.addEventListener("toggle", () => details.append(h("div", jsonBlock("Payload", text))), { once: true });
  return details;
}
