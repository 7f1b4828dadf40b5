// The only way in which the console builds a page. Strings become text nodes, never markup.

const present = (value) => value !== undefined && value !== null && value !== false;
const nodes = (children) => children.flat(Infinity).filter(present);

/** Makes an element from "tag.class", optional attributes, and children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length > 0) element.classList.add(...classes);
  element.append(...nodes(children));
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
}

/**
 * Returns a part of a page that is redrawn only when what it shows changes, so
 * that a refresh keeps the reader's selection, scroll position and focus.
 */
export function slot(draw) {
  const element = h("div.slot");
  let shown;
  function show(...values) {
    const next = JSON.stringify(values, (_, value) => (typeof value === "bigint" ? String(value) : value));
    if (next === shown) return;
    shown = next;
    const focused = element.contains(document.activeElement) ? document.activeElement.textContent : undefined;
    fill(element, draw(...values));
    [...element.querySelectorAll("a, button")].find((control) => control.textContent === focused)?.focus();
  }
  return { element, show };
}

/** Makes a form that hands its fields to submit instead of leaving the page. */
export function form(selector, submit, ...children) {
  const element = h(`form${selector}`, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(element)));
  });
  return element;
}
