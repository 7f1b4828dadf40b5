// Asks for a token.

import { form, h } from "./dom.js";
import { banner, heading, textField } from "./parts.js";
import { signIn } from "./session.js";

/** Returns the sign-in form. refusal, if given, says why the last token was not accepted. */
export function signInPage(refusal) {
  const submit = ({ token, remember }) => signIn(token.trim(), Boolean(remember));
  return form(
    ".card.stack.sign-in",
    { submit },
    heading("Sign in"),
    h("p.muted", "The console calls the API with your token, so it shows and does only what the token allows."),
    refusal && h("div", { role: "alert" }, banner("bad", "The token was refused", h("p", refusal))),
    textField("Token", "token", {
      type: "password",
      required: true,
      autofocus: true,
      placeholder: "errand_…",
      pattern: "\\s*\\w+\\s*",
      title: "A token has only letters, digits and underscores.",
    }),
    h("label.check", h("input", { type: "checkbox", name: "remember" }), "Stay signed in on this browser"),
    h("button.primary", "Sign in"),
    h("p.muted", "An admin makes one with ", h("code", "errand token create --role reader"), "."),
  );
}
