// Who is signed in. A token is kept for one tab or for the whole browser, and signing out ends both in every tab.

const TOKEN = "errand.token";
/** Where the scopes that were last looked at are kept. */
export const SCOPES = "errand.scopes";
// Each sign-out changes this value in localStorage. A tab's own token counts only while the tab's copy matches it,
// so a tab that was asleep or in the back-forward cache at the time is signed out as well.
const SIGN_OUTS = "errand.signOuts";

/** The caller's grant, from /v1/whoami. */
export let grant;
/** Why the service does not accept the present token, or the lack of one. */
export let refusal;
/** When the service last checked the token, by performance.now. */
export let checkedAt = 0;

let known = token();
let changed;

export function token() {
  if (sessionStorage.getItem(SIGN_OUTS) !== (localStorage.getItem(SIGN_OUTS) ?? "")) sessionStorage.removeItem(TOKEN);
  return sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
}

/** Returns the first digits of the token's id, as "errand token list" shows it. They are no part of the secret. */
export const tokenID = () => token()?.split("_")[1]?.slice(0, 8);

export function setGrant(value) {
  grant = value;
}

export const isAdmin = () => grant.role === "admin";

export const canWrite = () => isAdmin() || grant.role === "client";

/** Calls listener whenever nothing that was read so far may be shown any longer. */
export function onSessionChange(listener) {
  changed = listener;
  addEventListener("storage", () => token() !== known && restart());
}

/** Forgets what was known of the token, so that the next page asks again. */
export function restart(refused) {
  [known, grant, refusal] = [token(), undefined, refused];
  changed();
}

/** Records the service's answer to a request that was sent with secret. refused is set if it did not accept the token. */
export function noteAnswer(secret, refused) {
  if (secret !== token()) return;
  checkedAt = performance.now();
  if (refused && !refusal) restart(refused);
}

export function signIn(secret, remember) {
  sessionStorage.removeItem(TOKEN);
  sessionStorage.setItem(SIGN_OUTS, localStorage.getItem(SIGN_OUTS) ?? "");
  (remember ? localStorage : sessionStorage).setItem(TOKEN, secret);
  restart();
}

export function signOut() {
  localStorage.removeItem(TOKEN);
  localStorage.removeItem(SCOPES);
  localStorage.setItem(SIGN_OUTS, String(Number(localStorage.getItem(SIGN_OUTS)) + 1));
  restart();
}
