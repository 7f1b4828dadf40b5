// Scopes: which there are, and choosing one. The choice lives in the URL, so links can be shared.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { readPage } from "./list.js";
import { href, name, textField } from "./parts.js";
import { grant, isAdmin, SCOPES } from "./session.js";
import { SLOW_MS } from "./visit.js";

const MAX_SCOPES = 500;
const SCOPES_OFFERED = 8;

export const scopeOf = ({ tenant_id, namespace }) => ({ tenant_id, namespace });

/** Whether the caller may search the tasks of a filter. Only an admin may leave out the tenant. */
export const maySearch = (filter) => isAdmin() || Boolean(filter.tenant_id);

/** Whether a task is Errand's own, such as a hook's delivery. Its scope and queue cannot be named in a request. */
export const isBuiltIn = ({ queue }) => queue === "(built-in)";

export const scopeName = (scope) => [name(scope.tenant_id), h("span.muted", " / "), name(scope.namespace)];

const same = (a, b) => a.tenant_id === b.tenant_id && a.namespace === b.namespace;

const distinct = (scopes) => [...new Map(scopes.map((scope) => [JSON.stringify(scopeOf(scope)), scopeOf(scope)])).values()];

function recentScopes() {
  const permitted = (scope) => !grant.tenant_id || grant.tenant_id === scope.tenant_id;
  return JSON.parse(localStorage.getItem(SCOPES) ?? "[]").filter(permitted);
}

const remembered = new WeakSet();

/** Notes that a scope was looked at. It does so once for a visit, however often the page is drawn. */
export function rememberScope(visit, scope) {
  if (remembered.has(visit)) return;
  remembered.add(visit);
  localStorage.setItem(SCOPES, JSON.stringify(distinct([scope, ...recentScopes()]).slice(0, SCOPES_OFFERED)));
}

async function fetchScopes() {
  let found;
  try {
    found = (await readPage("scopes", {}, { size: MAX_SCOPES })).items.sort((a, b) => Date.parse(b.active_at) - Date.parse(a.active_at));
  } catch (error) {
    if (error.passing) throw error;
    // A deployment that keeps no statistics does not know its scopes, but an admin can list the failed tasks of all.
    found = isAdmin() ? (await get("tasks", { state: "failed", limit: 25 })).items.filter((task) => !isBuiltIn(task)) : [];
  }
  return distinct(found);
}

/** Returns the scopes that the service knows of, latest active first. */
export async function activeScopes(visit) {
  if (grant.namespace) return [scopeOf(grant)];
  // While there is none, the user is probably submitting their first task, and waits for it to show.
  const everyMS = (scopes) => (scopes.length > 0 ? SLOW_MS * Math.ceil(scopes.length / 50) : SLOW_MS / 5);
  return visit.load("scopes", fetchScopes, { everyMS }).catch(() => []);
}

/** Returns the scopes to offer: those that this browser last looked at, and then the active ones. */
export async function knownScopes(visit) {
  const active = await activeScopes(visit);
  return grant.namespace ? active : distinct([...recentScopes(), ...active]);
}

/** Puts the first of the scopes into the visit's URL, as far as that names none. It reports whether the URL now has a whole scope. */
export function settleOnScope(visit, scopes) {
  const scope = scopes.find(({ tenant_id }) => tenant_id === (visit.query.tenant_id ?? tenant_id));
  if (scope && !(visit.query.tenant_id && visit.query.namespace)) {
    visit.query = { ...scope, ...visit.query };
    history.replaceState(history.state, "", href(visit.section, visit.query));
  }
  return Boolean(visit.query.tenant_id && visit.query.namespace);
}

/** Returns the fields for a tenant and a namespace, which suggest those of the scopes. */
export function scopeFields(query, scopes) {
  function scopeField(label, part) {
    const input = { defaultValue: query[part] ?? grant[part], readonly: Boolean(grant[part]), placeholder: "any", list: `known-${part}` };
    const options = [...new Set(scopes.map((scope) => scope[part]))].map((value) => h("option", { value }));
    return [textField(label, part, input), h("datalist", { id: `known-${part}` }, options)];
  }
  return [scopeField("Tenant", "tenant_id"), scopeField("Namespace", "namespace")];
}

/** Links to a page in each of the first scopes. */
export function scopeLinks(path, scopes, query = {}) {
  if (scopes.length === 0 || grant.namespace) return null;
  const chip = (scope) =>
    h("a.chip", { href: href(path, { ...query, ...scope }), "aria-current": same(scope, query) || undefined }, scopeName(scope));
  const offered = scopes
    .slice(0, SCOPES_OFFERED)
    .sort((a, b) => a.tenant_id.localeCompare(b.tenant_id) || a.namespace.localeCompare(b.namespace));
  const more = scopes.length > SCOPES_OFFERED && h("span.muted", `and ${count(scopes.length - SCOPES_OFFERED)} more`);
  return h("nav.chips", { "aria-label": "Scopes" }, h("span.muted", "Scopes"), offered.map(chip), more);
}
