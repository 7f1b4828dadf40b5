// Keeps a page up to date. Each refresh is billed on AWS, so a hidden tab makes none.

import { notify } from "./parts.js";

const REFRESH_MS = 3000;

/**
 * Calls refresh now, and again for as long as it returns true and the page is
 * open. It resolves to a function that starts over, for use after a change.
 */
export async function live(signal, refresh) {
  let timer;
  let latest = Promise.resolve();

  function schedule(again) {
    clearTimeout(timer);
    if (again) timer = setTimeout(() => (document.hidden && !signal.aborted ? schedule(true) : restart()), REFRESH_MS);
  }

  function failed(error) {
    if (!signal.aborted) notify(`This page may be out of date: ${error.message}`);
    schedule(error.status === 0 || error.status >= 429);
  }

  // Refreshes take turns, so that a slow old reply cannot replace a newer one.
  function restart() {
    latest = latest.then(() => !signal.aborted && refresh()).then(schedule, failed);
    return latest;
  }

  schedule(await refresh());
  return restart;
}
