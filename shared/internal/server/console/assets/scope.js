// Choosing the tenant and namespace that a list needs. The choice lives in the URL, so links can be shared.

import { get } from "./api.js";
import { form, h } from "./dom.js";
import { empty, field, href, scopeName } from "./parts.js";
import { grant, knownScopes, sameScope, scopeOf } from "./session.js";

/** Returns the scope in the URL, or else the one last used, which it then writes into the URL. */
export function chosenScope(path, query) {
  if (query.tenant_id && query.namespace) return scopeOf(query);
  const [last] = knownScopes();
  if (!last || query.tenant_id || query.namespace) return undefined;
  history.replaceState(null, "", href(path, { ...last, ...query }));
  return last;
}

function scopeField(label, name, value) {
  const known = new Set(knownScopes().map((scope) => scope[name]));
  const input = h("input", {
    name, value: value ?? grant[name], required: true, readonly: Boolean(grant[name]) && (value ?? grant[name]) === grant[name],
    list: `known-${name}`, autocomplete: "off", spellcheck: "false",
  });
  return [field(label, input), h("datalist", { id: `known-${name}` }, [...known].map((option) => h("option", { value: option })))];
}

/** A form for the scope and further fields, which goes to path with those that are filled in. */
export function scopeForm(path, query, ...fields) {
  function submit(values) {
    const target = href(path, Object.fromEntries(Object.entries(values).filter(([, value]) => value !== "")));
    // Submitting the same values again reloads the list.
    if (target === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
    else location.hash = target;
  }
  return form(".filters", submit,
    scopeField("Tenant", "tenant_id", query.tenant_id), scopeField("Namespace", "namespace", query.namespace),
    fields, h("button.primary", "Show"));
}

export function scopeLinks(label, path, scopes, query) {
  const link = (scope) => h("a.chip", { href: href(path, { ...scope, ...query }) }, scopeName(scope));
  return scopes.length > 0 && h("nav.chips", { "aria-label": label }, h("span.muted", label), scopes.map(link));
}

export const otherScopes = (path, current, query) =>
  scopeLinks("Recent", path, knownScopes().filter((scope) => !current || !sameScope(scope, current)), query);

/** Explains scopes to someone who has not chosen one. An admin is offered those with failed tasks. */
export async function askForScope(path, things) {
  const failed = grant.role === "admin" ? (await get("tasks", { state: "failed", limit: 25 })).items : [];
  const scopes = failed.map(scopeOf).filter((scope, i, all) => all.findIndex((other) => sameScope(other, scope)) === i);
  const prompt = empty("Choose a tenant and a namespace",
    [`${things} are listed by the `, h("code", "tenant_id"), " and ", h("code", "namespace"), " that they were sent with. ",
      "This browser remembers your choice."],
    "If you have an id, paste it into the box at the top.");
  prompt.append(scopeLinks("With failed tasks", path, scopes) || "");
  return prompt;
}
