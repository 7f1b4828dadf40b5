// The bar at the top: the sections, the search box, whether the page is current, and who is signed in.

import { form, h } from "./dom.js";
import { duration } from "./format.js";
import { button, go, href } from "./parts.js";
import { grant, isAdmin, signOut, token, tokenID } from "./session.js";

const reads = () => grant.role !== "worker";

const SECTIONS = [
  { path: "overview", title: "Overview", shown: () => true },
  { path: "tasks", title: "Tasks", shown: reads },
  { path: "failures", title: "Failures", shown: reads },
  { path: "schedules", title: "Schedules", shown: reads },
  { path: "limits", title: "Limits", shown: isAdmin },
  { path: "hooks", title: "Hooks", shown: isAdmin },
  { path: "pipelines", title: "Pipelines", shown: reads },
];

/** Returns the sections that the caller may see. The first is their home. */
export const sections = () => SECTIONS.filter((section) => section.shown());

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  document.querySelector("[type=search]")?.focus();
});

function searchBox({ query: { tenant_id, namespace } }) {
  const submit = ({ text }) => text.trim() && go("search", { text: text.trim(), tenant_id, namespace });
  const input = { name: "text", type: "search", placeholder: "Search ids and keys", "aria-label": "Search", autocomplete: "off" };
  return form("", { role: "search", submit }, h("input", input));
}

function liveButton(visit, staleness) {
  function onClick() {
    visit.paused = !visit.paused;
    visit.refresh();
  }
  const age = staleness && `${duration(Math.max(staleness.ageMS, 1000), 1)} old`;
  const label = visit.paused ? `Frozen, ${age ?? "1 s old"}` : (age ?? "Live");
  const title = visit.paused ? "Refresh this page again" : "Stop refreshing this page";
  return h(`button.live.${staleness ? "wait" : "good"}`, { type: "button", title, onClick }, label);
}

function who() {
  if (!token()) return h("span.who", "no token needed");
  const scope = [grant.tenant_id, grant.namespace].filter(Boolean).map((part) => [" · ", h("bdi", part)]);
  return [
    h("span.who", { title: `Token ${tokenID()}` }, h("bdi", grant.name ?? `token ${tokenID()}`), ` · ${grant.role}`, scope),
    button("Sign out", signOut, ".quiet"),
  ];
}

export function header(visit, staleness) {
  if (!grant) return null;
  const link = ({ path, title }) => h("a", { href: href(path), "aria-current": path === visit.section ? "page" : undefined }, title);
  return [
    h("nav.sections", { "aria-label": "Sections" }, sections().map(link)),
    h("div.tools", reads() && searchBox(visit), liveButton(visit, staleness)),
    h("div.account", who()),
  ];
}
