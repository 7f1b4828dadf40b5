// A fan-out's progress and its members.

import { h } from "./dom.js";
import { count, program, words } from "./format.js";
import { list, orTrouble } from "./list.js";
import { badge, card, empty, link, message, name, segments } from "./parts.js";
import { disclosure, excerpt, payload } from "./payload.js";
import { briefError } from "./task-list.js";
import { USUAL_MS } from "./visit.js";
import { waitLabel } from "./wait-reason.js";

const SHARES = Object.entries({ succeeded: "good", failed: "bad", cancelled: "plain", active: "busy", pending: "idle" });
const STATES = ["all", "failed", "running", "queued", "succeeded"].map((state) => [state, state[0].toUpperCase() + state.slice(1)]);
const MEMBERS_SHOWN = 20;

function progress(status) {
  const ended = status.total - status.pending - status.active;
  const share = ([key, tone]) => status[key] > 0 && h(`div.${tone}`, { style: { flexGrow: status[key] } });
  const bar = { role: "progressbar", "aria-label": "Members ended", "aria-valuemax": status.total, "aria-valuenow": ended };
  const winner = status.winner !== undefined && ` · decided by member ${status.winner}`;
  const legend = SHARES.map(([key, tone]) => h(`li.${tone}`, h("i"), `${count(status[key])} ${key}`));
  return h(
    "div.body.stack",
    h(
      "p",
      h("strong", `${count(ended)} of ${count(status.total)} members ended`),
      h("span.muted", ` · ${program(status.program)} · mode ${words(status.mode)}`, winner),
    ),
    h("div.track.shares", bar, SHARES.map(share)),
    h("ul.legend", legend),
  );
}

function outcome(member) {
  if (member.error && member.result === undefined) return briefError(member.error);
  return excerpt(member.result) ?? (member.wait_reason && h("span.muted", waitLabel(member)));
}

function memberRow(member) {
  const { index, state, attempt, data, result, error } = member;
  const summary = h("span.member", h("strong", `#${index}`), h("span", badge(state)), h("span", excerpt(data)), h("span", outcome(member)));
  const content = () => [
    h("h3", `Member ${index}`, attempt > 0 && `, attempt ${attempt}`),
    member.missing_payloads && h("p.error", `Lost or damaged: ${member.missing_payloads.join(", ")}`),
    error && [h("h3", `Error: ${words(error.code)}`), message(error.message)],
    data !== undefined && [h("h3", "Data"), payload("Data", data)],
    result !== undefined && [h("h3", "Result"), payload("Result", result)],
  ];
  return h("li", { key: index }, disclosure(summary, content));
}

/** Shows the task's latest fan-out, or the members of the step that the URL names. */
export async function fanOutCard(visit, { task_id, run_id, fan_out: status }) {
  const { step } = visit.query;
  const state = visit.recall("members") ?? (!step && status.failed > 0 ? "failed" : "all");
  const members = list(
    visit,
    `tasks/${task_id}/members`,
    { state: state === "all" ? undefined : state, step },
    {
      size: MEMBERS_SHOWN,
      labels: ["Previous", "Next"],
      version: [run_id, status.state, status.total],
      everyMS: status.state === "running" ? USUAL_MS : Infinity,
      draw: (items) => h("ol.members", { "aria-label": "Members" }, items.map(memberRow)),
      none: empty(`No ${state} members`),
    },
  );
  const controls = segments("Members to show", STATES, state, (chosen) => visit.remember("members", chosen));
  const ofStep = step && h("p.body", "Members of the step ", name(step), ". ", link(`tasks/${task_id}`, {}, "Show the latest fan-out"));
  return card({ title: "Fan-out", controls }, ofStep || progress(status), await orTrouble(visit, members));
}
