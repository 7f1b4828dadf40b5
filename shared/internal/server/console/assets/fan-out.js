// A fan-out's progress and its members.

import { fill, h, slot } from "./dom.js";
import { count, program, words } from "./format.js";
import { paged } from "./paged.js";
import { badge, cardWith, empty, failure, segments, table } from "./parts.js";
import { inlinePayload } from "./payload.js";
import { waitLabel } from "./wait-reason.js";

const SHARES = [["succeeded", "good"], ["failed", "bad"], ["cancelled", "plain"], ["active", "busy"], ["pending", "idle"]];
const FILTERS = ["all", "failed", "running", "succeeded"];
const MEMBERS_SHOWN = 10;

function progress(status) {
  const ended = status.total - status.pending - status.active;
  const share = ([name, tone]) => status[name] > 0 && h(`div.${tone}`, { style: { flexGrow: status[name] } });
  const bar = {
    role: "progressbar", "aria-label": "Members ended", "aria-valuemin": 0, "aria-valuemax": status.total, "aria-valuenow": ended,
  };
  return h("div.body.stack",
    h("p", h("strong", `${count(ended)} of ${count(status.total)} members ended`),
      h("span.muted", ` · ${program(status.program)} · mode ${words(status.mode)}`,
        status.winner !== undefined && ` · decided by index ${status.winner}`)),
    h("div.track.shares", bar, SHARES.map(share)),
    h("ul.legend", SHARES.map(([name, tone]) => h(`li.${tone}`, `${count(status[name])} ${name}`))));
}

function outcome(member) {
  if (member.error && member.result === undefined) return h("pre.message.error", member.error.message);
  return inlinePayload(member.result) ?? (member.wait_reason && h("span.muted", waitLabel(member.wait_reason)));
}

const memberTable = (members) => table([
  ["Index", (member) => member.index],
  ["State", (member) => badge(member.state)],
  ["Attempt", (member) => member.attempt || "–"],
  ["Data", (member) => inlinePayload(member.data), "half"],
  ["Result or error", outcome, "half"],
], members);

/**
 * Returns the fan-out's card and a function that shows a task in it. A list of
 * members can cost many reads, so it is read again only on request, or when the fan-out's state or its failures change.
 */
export function fanOutCard(taskID) {
  const element = h("div.slot");
  const bar = slot(progress);
  const filters = slot((chosen) => segments("Members to show", FILTERS, chosen, (name) => list((picked = name))));
  const members = h("div.members");
  let picked, stage, wanted;

  async function list(name) {
    wanted = name;
    filters.show(name);
    const query = { state: name === "all" ? undefined : name };
    const content = await paged(`tasks/${taskID}/members`, query, memberTable, empty(`No ${name} members`), MEMBERS_SHOWN).catch(failure);
    if (wanted === name) fill(members, content);
  }

  async function show({ run_id, fan_out: status }) {
    if (!status) return fill(element);
    if (!element.hasChildNodes()) fill(element, cardWith("Fan-out", filters.element, bar.element, members));
    bar.show(status);
    const next = [run_id, status.state, status.total, Math.min(status.failed, MEMBERS_SHOWN)].join();
    if (next === stage) return;
    stage = next;
    await list(picked ?? (status.failed > 0 ? "failed" : "all"));
  }

  return { element, show };
}
