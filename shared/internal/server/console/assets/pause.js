// Pauses, which every page shows that has work which one may hold.

import { actionButton } from "./action.js";
import { get, post, unlessMissing } from "./api.js";
import { h } from "./dom.js";
import { when } from "./format.js";
import { banner, link, name } from "./parts.js";
import { grant, isAdmin } from "./session.js";

/** Returns the paused limits that bind the caller. A page does not fail for want of them. */
export async function readPauses(visit) {
  try {
    return (await visit.read("pauses")).items;
  } catch {
    return [];
  }
}

/** Returns the pauses that may hold some of a subject's work. What the subject leaves out, it stands for all of. */
export function pausesOf(pauses, { queue, program, tenant_id = grant.tenant_id }) {
  const allows = (wanted, given) => !wanted || !given || wanted.includes(given);
  const holds = ({ match }) =>
    allows(match.queue && [match.queue], queue) &&
    allows(match.tenant_id && [match.tenant_id], tenant_id) &&
    allows(match.programs, program?.split("@")[0]);
  return pauses.filter((limit) => limit.paused && holds(limit));
}

/** Names a limit, with a link for an admin, who alone may read it. */
export const limitLink = (limitName) => (isAdmin() ? link(`limits/${limitName}`, {}, name(limitName)) : name(limitName));

/** Says in words what a limit's or a hook's match selects. */
export function matchText({ queue, programs, tenant_id, namespace, pipeline } = {}) {
  const parts = [
    ["queue", queue],
    [programs?.length > 1 ? "programs" : "program", programs?.join(", ")],
    ["tenant", tenant_id],
    ["namespace", namespace],
    ["pipeline", pipeline],
  ].filter(([, value]) => value);
  return parts.length > 0 ? parts.map(([kind, value], i) => [i > 0 && " and ", `${kind} `, h("code", name(value))]) : "everything";
}

const resume = (limit) => ({
  title: "Resume this work?",
  text: ["This lifts the pause on ", matchText(limit.match), ", and waiting tasks start again."],
  confirm: "Resume work",
  moot: async () => !(await unlessMissing(get(`limits/${limit.name}`)))?.paused && "The pause had already been lifted.",
  async act() {
    await post(`limits/${limit.name}/resume`);
    return "The pause was lifted. That can take a minute to apply everywhere.";
  },
});

export const resumeButton = (visit, limit, style) => isAdmin() && actionButton(visit, "Resume", resume(limit), style);

export function pauseBanners(visit, pauses, subject) {
  return pausesOf(pauses, subject).map((limit) => {
    const text = ["The limit ", limitLink(limit.name), ", last changed ", when(limit.updated_at)];
    return banner(
      "wait",
      ["Paused: ", matchText(limit.match)],
      h("p", text, ", lets nothing that matches start. ", resumeButton(visit, limit, ".quiet")),
    );
  });
}
