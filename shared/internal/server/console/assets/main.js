// Picks the page for the URL's fragment, #/SECTION[/ID][?QUERY], and draws it again and again.

import { closeDialog, notify } from "./action.js";
import { get, Problem } from "./api.js";
import { h, spelled } from "./dom.js";
import { duration } from "./format.js";
import { header, sections } from "./header.js";
import { PAGES } from "./pages.js";
import { banner, button, card, empty, heading } from "./parts.js";
import { takePlace } from "./place.js";
import { render } from "./preact.js";
import { checkedAt, grant, onSessionChange, refusal, restart, setGrant, token } from "./session.js";
import { signInPage } from "./sign-in-page.js";
import { SLOW_MS, Visit } from "./visit.js";

const FRAGMENT = /^#?\/?([^/?]*)(?:\/([^?]*))?\??(.*)$/s;
const TICK_MS = 1000;
const TROUBLES = {
  invalid_input: "That request is not valid",
  forbidden: "Your token does not allow this",
  not_found: "Not found",
  format_too_old: "This deployment's format is too old",
};

const [top, main] = ["top", "page"].map((id) => document.getElementById(id));
let visit;
// drawn is the visit that is on the screen, which is the one before while a page loads.
let drawn;
let askedAt = 0;

const pathOf = ({ section, id }) => `${section}/${id}`;

function open() {
  const [, section, id, search] = location.hash.match(FRAGMENT);
  const query = Object.fromEntries(new URLSearchParams(search));
  visit?.leave();
  visit = new Visit({ section, id: id || undefined, query }, draw);
  closeDialog();
  draw({ loading: true });
}

/** Removes all that the token has read from the screen. */
function clear() {
  visit?.leave();
  [visit, drawn] = [undefined, undefined];
  closeDialog();
  notify();
  render(null, main);
  render(null, top);
  document.title = "Errand";
}

async function page(visit) {
  if (refusal) return signInPage(token() && refusal);
  try {
    if (!grant) setGrant(await visit.read("whoami"));
    visit.section ||= sections()[0].path;
    const found = PAGES.get(visit.id ? `${visit.section}/ID` : visit.section);
    // An id goes into a request's path, where it must not stand for another route.
    if (!found || /[/\\#]|^(\.|%2e)+$/i.test(visit.id ?? "")) throw new Problem("The console has no such page.", 404, "not_found");
    return await found(visit);
  } catch (error) {
    if (!(error instanceof Problem)) reportError(error);
    return troublePage(error, visit);
  }
}

function troublePage(error, visit) {
  const hint = error.code === "not_found" && "What has ended is removed after the retention period, and a token sees only its own scope.";
  const onward = error.code in TROUBLES ? h("a", { href: "#/" }, "Go to the start") : button("Try again", visit.refresh);
  return [heading(TROUBLES[error.code] ?? "This page cannot be loaded"), card({}, empty(error.message, hint, onward))];
}

function staleBanner({ ageMS, error }) {
  const text = h("p", `It shows how things stood ${duration(ageMS, 1)} ago. `, error.message);
  return banner("wait", "This page is out of date", text, h("div", button("Try again", visit.refresh)));
}

/** Draws the page. loading dims the old one meanwhile, for when the reader has asked for something else. */
async function draw({ loading } = {}) {
  if (loading) main.setAttribute("aria-busy", "true");
  const mine = visit;
  const content = await mine.run(page);
  if (content === undefined || mine !== visit) return;
  const staleness = mine.staleness();
  render(header(mine, staleness), top);
  render(h("div.stack", { key: pathOf(mine) }, staleness?.error && staleBanner(staleness), content), main);
  document.title = spelled(`${main.querySelector("h1")?.textContent ?? "Loading"} · Errand`);
  main.setAttribute("aria-busy", "false");
  if (drawn !== mine) takePlace(drawn !== undefined && pathOf(drawn) === pathOf(mine));
  drawn = mine;
}

// A hidden tab reads nothing, and catches up when it is shown.
function tick() {
  if (document.hidden || !visit || refusal) return;
  // A page that is paused would not notice that its token was revoked. A refusal is dealt with where it arrives.
  if (grant && performance.now() - Math.max(checkedAt, askedAt) >= SLOW_MS) {
    askedAt = performance.now();
    get("whoami").catch(() => {});
  }
  draw();
}

onSessionChange(() => {
  clear();
  open();
});
addEventListener("hashchange", open);
document.addEventListener("visibilitychange", () => document.hidden || visit?.paused || visit?.refresh());
// The back-forward cache keeps a page as it was left, and by its return the user may have signed out.
addEventListener("pagehide", clear);
addEventListener("pageshow", (event) => event.persisted && restart());
setInterval(tick, TICK_MS);
main.replaceChildren();
render(h("p.muted", "Loading…"), main);
open();
