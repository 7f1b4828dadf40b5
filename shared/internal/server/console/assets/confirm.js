// Asks before changing anything.

import { fill, form, h } from "./dom.js";
import { button, failure } from "./parts.js";

/** Opens a dialog whose button calls act with its fields. If act fails, it stays open and says why. */
export function confirm({ title, text, fields, action, danger, act }) {
  const problem = h("div");
  const go = h(danger ? "button.danger" : "button.primary", action);

  async function submit(values) {
    go.disabled = true;
    try {
      await act(values);
      dialog.close();
    } catch (error) {
      fill(problem, failure(error));
      go.disabled = false;
    }
  }

  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() },
    form(".stack", submit, h("h2", title), h("p", text), fields, problem, h("div.actions", button("Back", () => dialog.close()), go)));
  // Inside the page, so that it goes when the user leaves the page.
  document.getElementById("page").append(dialog);
  dialog.showModal();
}
