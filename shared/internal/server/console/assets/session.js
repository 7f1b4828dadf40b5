// Who is signed in, and the scopes that they have looked at.

const TOKEN = "errand.token";
const SCOPES = "errand.scopes";
const MAX_SCOPES = 8;

/** The caller's grant, from /v1/whoami. */
export let grant;

export function setGrant(value) {
  grant = value;
}

export const canWrite = () => grant.role === "admin" || grant.role === "client";

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

/** Keeps a token for this tab or, if asked, for this browser. */
export function signIn(secret, remember) {
  forgetToken();
  (remember ? localStorage : sessionStorage).setItem(TOKEN, secret);
}

export function forgetToken() {
  grant = undefined;
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

export function signOut() {
  forgetToken();
  localStorage.removeItem(SCOPES);
}

export const scopeOf = ({ tenant_id, namespace }) => ({ tenant_id, namespace });

export const sameScope = (a, b) => a.tenant_id === b.tenant_id && a.namespace === b.namespace;

const permitted = (scope) => ["tenant_id", "namespace"].every((part) => !grant[part] || grant[part] === scope[part]);

/** Returns the scopes that the caller may see and is known to use, latest first. */
export function knownScopes() {
  if (grant.namespace) return [scopeOf(grant)];
  return JSON.parse(localStorage.getItem(SCOPES) ?? "[]").filter(permitted);
}

export function rememberScope(scope) {
  const others = knownScopes().filter((other) => !sameScope(other, scope));
  localStorage.setItem(SCOPES, JSON.stringify([scopeOf(scope), ...others].slice(0, MAX_SCOPES)));
}
