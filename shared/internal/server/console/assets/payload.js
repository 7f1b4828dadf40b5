// Shows a payload, which is JSON text from start to finish.

import { copyButton } from "./action.js";
import { h } from "./dom.js";
import { count, plural } from "./format.js";
import { pieces } from "./json.js";
import { button, card, stepper } from "./parts.js";
import { Component, createElement } from "./preact.js";

// Laying out more text than this at once stalls the page, so a longer payload is shown in parts.
const PART_CHARS = 8000;
const INLINE_CHARS = 160;

// Each token is an element of its own, so that text which runs right to left cannot reorder the JSON around it.
const coloured = (...span) => [...pieces(...span)].map(([kind, piece]) => (kind ? h(`span.${kind}`, piece) : piece));

function download(label, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: `${label.toLowerCase()}.json` }).click();
  URL.revokeObjectURL(href);
}

/** An indented payload. It is a component so that it is not worked out again each time the page is drawn. */
class Payload extends Component {
  state = { part: 0 };

  shouldComponentUpdate({ text }, { part }) {
    return text !== this.props.text || part !== this.state.part;
  }

  render({ label, text }) {
    const last = Math.ceil(text.length / PART_CHARS) - 1;
    const part = Math.min(this.state.part, last);
    const content = coloured(text, part * PART_CHARS, (part + 1) * PART_CHARS, true);
    const block = h("pre.json", { key: part, tabindex: 0, role: "group", "aria-label": label }, content);
    const turn = (to) => to !== part && (() => this.setState({ part: to }));
    const turns = [
      ["Start", turn(0)],
      ["Previous", turn(Math.max(part - 1, 0))],
      ["Next", turn(Math.min(part + 1, last))],
      ["End", turn(last)],
    ];
    const position = [`Part ${count(part + 1)} of ${count(last + 1)} `, button("Download", () => download(label, text), ".quiet")];
    return [block, last > 0 && stepper(position, turns)];
  }
}

export const payload = (label, text) => createElement(Payload, { label, text });

const Size = ({ text }) => h("span.muted", plural(new TextEncoder().encode(text).length, "byte"));

export function payloadCard(title, text) {
  if (text === undefined) return null;
  return card({ title, controls: [createElement(Size, { text }), copyButton(title, text)] }, payload(title, text));
}

/** Shows the start of a payload on one line. */
export function excerpt(text) {
  if (text === undefined) return null;
  return h("code.json.inline", coloured(text, 0, INLINE_CHARS, false), text.length > INLINE_CHARS && "…");
}

/** Content that is drawn only once the reader has opened it. */
class Disclosure extends Component {
  render({ summary, content }, { open }) {
    const onToggle = (event) => this.setState({ open: event.currentTarget.open });
    return h("details", { onToggle }, h("summary", summary), open && h("div.opened", content()));
  }
}

export const disclosure = (summary, content, key) => createElement(Disclosure, { summary, content, key });

/** Shows a payload in a table's cell; a long one opens on request. */
export const inlinePayload = (text) =>
  text?.length > INLINE_CHARS ? disclosure(excerpt(text), () => payload("Payload", text)) : excerpt(text);
