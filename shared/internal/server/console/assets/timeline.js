// A task's attempts, newest first, as bars on one axis of time.

import { h } from "./dom.js";
import { duration, utc } from "./format.js";
import { badge, tone } from "./parts.js";

const startOf = (attempt) => Date.parse(attempt.started_at);
const endOf = (attempt) => (attempt.ended_at ? Date.parse(attempt.ended_at) : Math.max(Date.now(), startOf(attempt)));

/** Each run has its own axis, since a retry may come days after the attempts before it. */
export function timeline(attempts, currentRun) {
  const runs = Map.groupBy(attempts, (attempt) => attempt.run_id);
  return [...runs].map(([id, ofRun]) => h("div.run",
    (runs.size > 1 || id !== currentRun) && h("h3", id === currentRun ? "This run " : "Earlier run ", h("span.mono", id.slice(0, 8))),
    run(ofRun)));
}

function run(attempts) {
  const from = Math.min(...attempts.map(startOf));
  const span = Math.max(...attempts.map(endOf)) - from;
  const percent = (ms) => `${span > 0 ? (100 * ms) / span : 0}%`;

  function row(attempt) {
    const outcome = attempt.outcome ?? "running";
    const took = endOf(attempt) - startOf(attempt);
    const place = { marginLeft: `min(${percent(startOf(attempt) - from)}, 100% - 8px)`, width: percent(took) };
    return h("li",
      h("strong", { title: `Ordinal ${attempt.ordinal}` }, `Attempt ${attempt.attempt}`),
      h("span", badge(outcome)),
      h("div.track", { title: `Started ${utc(attempt.started_at)}` }, h(`div.${tone(outcome)}`, { style: place })),
      h("span.took", duration(took)),
      attempt.error && h("pre.message", attempt.error.message));
  }

  const axis = h("div.axis", h("span", utc(attempts.at(-1).started_at)), h("span", `+${duration(span)}`));
  return [h("ol.timeline", attempts.map(row)), axis];
}
