// How every button changes something: ask, check that it is still to be done, do it, and say what happened.

import { form, h } from "./dom.js";
import { banner, button } from "./parts.js";
import { render } from "./preact.js";

const NOTICE_MS = 10_000;

const notice = document.getElementById("notice");
let noticeTimer;
let dialog;

/** Tells the user, and a screen reader, what just happened. A warning stays until it is dismissed. Without text it clears the notice. */
export function notify(text, { warning = false } = {}) {
  clearTimeout(noticeTimer);
  const dismiss = button("Dismiss", () => notify(), ".quiet");
  render(text ? h(`div.banner.${warning ? "wait" : "good"}`, h("p", text), dismiss) : null, notice);
  if (text && !warning) noticeTimer = setTimeout(notify, NOTICE_MS);
}

export function closeDialog() {
  dialog?.close();
  dialog?.remove();
  dialog = undefined;
}

function failure(error, sent) {
  // 429 means that the request was turned away. After any other passing fault it may have been carried out.
  const title = sent && error.passing && error.status !== 429 ? "This may or may not have been done" : "Nothing was done";
  return h("div", { role: "alert" }, banner("bad", title, h("p", error.message)));
}

/**
 * Opens a dialog that asks before a change, and afterwards reads the page again. The action has:
 *
 * - title, text and fields, which it shows, and confirm, the label of its button, which is red if danger is set.
 * - prepare(), optional. It reads what the question needs, and resolves to more of the above. A null confirm leaves no button.
 * - moot(), optional. It reads the present state just before the change, and resolves to a text if there is nothing left
 *   to do. The API answers a repeated change as it did the first, so its reply alone cannot show that someone was quicker.
 * - act(values, key), which makes the change and resolves to a text that says what happened, if the next page does not.
 *   key is the same for each try, and suits an Idempotency-Key.
 */
async function ask(visit, action) {
  closeDialog();
  notify();
  const mine = document.body.appendChild(document.createElement("dialog"));
  const key = `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  let [busy, prepared] = [false, !action.prepare];

  function draw(problem) {
    const label = prepared ? action.confirm : "Try again";
    const go = label && h(`button.${action.danger ? "danger" : "primary"}`, { "aria-disabled": busy }, busy ? "Working…" : label);
    const buttons = h("div.actions", button("Back", closeDialog), go);
    render(form(".stack", { submit }, h("h2", action.title), h("p", action.text), action.fields, problem, buttons), mine);
  }

  async function submit(values) {
    if (busy) return;
    let [problem, sent] = [undefined, false];
    busy = true;
    draw();
    try {
      if (!prepared) {
        action = { ...action, ...(await action.prepare()) };
        prepared = true;
      } else {
        const moot = await action.moot?.();
        sent = !moot;
        const outcome = moot ? [moot, " Nothing more was done."] : await action.act(values, key);
        if (dialog === mine) closeDialog();
        notify(outcome, { warning: !sent });
      }
    } catch (error) {
      problem = failure(error, sent);
      if (dialog !== mine && sent) notify([action.title, " It was not confirmed: ", error.message], { warning: true });
    }
    busy = false;
    draw(problem);
    visit.refresh();
  }

  dialog = mine;
  mine.setAttribute("aria-label", action.title);
  mine.addEventListener("close", () => dialog === mine && closeDialog());
  draw();
  mine.showModal();
  if (!prepared) await submit();
}

/** Describes a button that asks before it acts. */
export const actionButton = (visit, label, action, style) => button(label, () => ask(visit, action), style);

export function copyButton(what, text) {
  const copied = () => notify("Copied.");
  const onClick = () => navigator.clipboard.writeText(text).then(copied, (error) => notify(error.message, { warning: true }));
  // Browsers offer the clipboard only over HTTPS and on loopback.
  return navigator.clipboard && h("button.quiet", { type: "button", onClick, "aria-label": `Copy ${what}` }, "Copy");
}

export const idLine = (what, id) => h("p.id", h("span.mono", id), copyButton(what, id));
