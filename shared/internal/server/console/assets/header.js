// The bar at the top: sections, the look-up by id, and who is signed in.

import { get } from "./api.js";
import { fill, form, h } from "./dom.js";
import { button, href, notify } from "./parts.js";
import { grant, signOut, token } from "./session.js";

const ID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/;

/** Returns the [path, title] of each section that the caller may see. The first is their home. */
export function sections() {
  const overview = grant.tenant_id ? [] : [["overview", "Overview"]];
  return grant.role === "worker" ? overview : [...overview, ["tasks", "Tasks"], ["pipelines", "Pipelines"]];
}

async function lookUp({ text }) {
  const [id] = text.toLowerCase().match(ID) ?? [];
  if (!id) return notify("That is not a whole id, which has 36 characters.");
  const isPipeline = await get(`pipelines/${id}`).then(() => true, () => false);
  location.hash = href(`${isPipeline ? "pipelines" : "tasks"}/${id}`);
}

export function drawHeader(current, signedOut) {
  const [nav, tools] = ["sections", "tools"].map((id) => document.getElementById(id));
  if (!grant) return [nav, tools].forEach((element) => fill(element));

  const leave = () => {
    signOut();
    signedOut();
  };
  const label = "Find a task or pipeline by id";
  const search = h("input", { name: "text", type: "search", placeholder: label, "aria-label": label, autocomplete: "off" });
  fill(nav, sections().map(([path, title]) => h("a", { href: href(path), "aria-current": path === current && "page" }, title)));
  fill(tools,
    grant.role !== "worker" && form("", lookUp, { role: "search" }, search),
    h("span.who", token() ? [grant.name && [h("bdi", grant.name), " · "], grant.role] : "no token needed"),
    token() && button("Sign out", leave, ".quiet"));
}
