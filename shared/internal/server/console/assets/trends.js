// The overview's statistics: totals, plots over time, and a table by queue, program or tenant.

import { get } from "./api.js";
import { h } from "./dom.js";
import { pick, SUBJECT } from "./filters.js";
import { count, duration, percent, timestamp } from "./format.js";
import { card, empty, figures, go, link, name, table } from "./parts.js";
import { plot } from "./plot.js";

/** The filter that selects one series, by what the series are grouped by. */
export const GROUPS = new Map([
  ["queue", "queue"],
  ["program", "program"],
  ["tenant", "tenant_id"],
]);
const LINES = 6;
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact" });

const COUNTS = { format: count, tick: COMPACT.format };
const DURATIONS = { format: (ms) => duration(ms), tick: (ms) => (ms > 0 ? duration(ms).replace(" min", "m") : "0"), durations: true };

const counted = (field, colour, bars) => ({ label: field, colour, bars, of: (figures) => figures[field] });

const percentiles = (field) =>
  [
    ["p95", "95%", "line0"],
    ["p50", "median", "line1"],
    ["p99", "99%", "line2"],
  ].map(([key, label, colour]) => ({ label, colour, of: (figures) => figures[field]?.[key] ?? null }));

// With several series, a plot shows the first of its measures for each.
const PLOTS = [
  { title: "Throughput", measures: [counted("succeeded", "good", true), counted("submitted", "line0")], ...COUNTS },
  { title: "Failures", measures: [counted("failed", "bad", true), counted("retried", "wait")], ...COUNTS },
  { title: "Waiting time", measures: percentiles("wait_ms"), ...DURATIONS },
  { title: "Running time", measures: percentiles("run_ms"), ...DURATIONS },
];

const keyName = (key) => key || "all others";

const p95 = (measured) => (measured ? duration(measured.p95) : "–");

const failedShare = ({ failed, succeeded }) => (failed + succeeded > 0 ? percent(failed, failed + succeeded) : "–");

/** Returns the first and last interval of the spike around one: its neighbours that have at least a quarter of its failures. */
function spikeAround(failed, at) {
  const belongs = (i) => failed[at] > 0 && failed[i] >= failed[at] / 4;
  let [first, last] = [at, at];
  while (belongs(first - 1)) first--;
  while (belongs(last + 1)) last++;
  return [first, last];
}

function plots(visit, stats) {
  const { step_ms: stepMS, series, group_by: grouped } = stats;
  const starts = series[0].intervals.map(({ start }) => Date.parse(start));
  const failed = starts.map((_, i) => series.reduce((sum, { intervals }) => sum + intervals[i].failed, 0));
  const period = (first, last) => ({ since: timestamp(starts[first]), until: timestamp(starts[last] + stepMS) });
  const zoom = (first, last) => go("overview", { ...visit.query, range: undefined, ...period(first, last) });
  const spike = (at) => ({ ...pick(visit.query, SUBJECT), ...period(...spikeAround(failed, at)) });
  const worst = failed.lastIndexOf(Math.max(...failed));

  function one({ title, measures, ...units }) {
    const line = ({ intervals, total }, { of, ...look }) => ({ ...look, values: intervals.map(of), total: of(total) });
    const ofGroup = (group, i) => line(group, { of: measures[0].of, label: keyName(group.key), colour: `line${i}` });
    // Each plot draws the groups that stand out in it, so a small one with many failures is not hidden.
    const height = (group) => measures[0].of(group.total) ?? 0;
    const highest = series.toSorted((a, b) => height(b) - height(a)).slice(0, LINES);
    const lines = grouped ? series.filter((group) => highest.includes(group)).map(ofGroup) : measures.map((m) => line(series[0], m));
    const failures = title === "Failures";
    const nearby = (at) => zoom(Math.max(at - 5, 0), Math.min(at + 5, starts.length - 1));
    const open = failures ? (at) => go("failures", spike(at)) : nearby;
    const unit = units.durations ? grouped && "95th percentile" : `${grouped ? measures[0].label : "tasks"} per ${duration(stepMS)}`;
    const peak = failures && failed[worst] > 0 && link("failures", spike(worst), `Peak at ${timestamp(starts[worst]).slice(11, 16)}`);
    return card({ title, controls: [h("span.muted", unit), peak] }, plot({ title, starts, stepMS, series: lines, open, zoom, ...units }));
  }
  return h("div.plots", PLOTS.map(one));
}

function breakdown({ query }, { series, group_by: by }, period) {
  const only = ({ key }) => ({ ...pick(query, SUBJECT), ...period.inURL, [GROUPS.get(by)]: key });
  const failed = (group) =>
    group.key && group.total.failed > 0 ? link("failures", only(group), count(group.total.failed)) : count(group.total.failed);
  const columns = [
    [by[0].toUpperCase() + by.slice(1), (group) => (group.key ? link("overview", only(group), name(group.key)) : keyName("")), "wide"],
    ["Submitted", ({ total }) => count(total.submitted), "number"],
    ["Succeeded", ({ total }) => count(total.succeeded), "number"],
    ["Failed", failed, "number"],
    ["Share failed", ({ total }) => failedShare(total), "number"],
    ["Waiting, 95%", ({ total }) => p95(total.wait_ms), "number"],
    ["Running, 95%", ({ total }) => p95(total.run_ms), "number"],
  ];
  return card(
    { title: `By ${by}` },
    table(columns, series, ({ key }) => key),
  );
}

export async function trends(visit, period) {
  const query = { ...pick(visit.query, SUBJECT), step: period.step, group_by: visit.query.by, members: visit.query.members };
  const stats = await visit.load("stats", () => get("stats", { ...query, ...period.bounds() }), { everyMS: period.everyMS });
  const { total } = stats;
  const median = (measured) => measured && `median ${duration(measured.p50)}`;
  const nothing = empty("Nothing happened in this period", "Statistics can be up to two minutes behind.");
  return [
    figures([
      ["Submitted", count(total.submitted), total.cancelled > 0 && `${count(total.cancelled)} cancelled`],
      ["Succeeded", count(total.succeeded), total.retried > 0 && `${count(total.retried)} retries`],
      ["Failed", h(total.failed > 0 ? "span.error" : "span", count(total.failed)), total.failed > 0 && `${failedShare(total)} of outcomes`],
      ["Waiting, 95%", p95(total.wait_ms), median(total.wait_ms)],
      ["Running, 95%", p95(total.run_ms), median(total.run_ms)],
    ]),
    stats.series.length > 0 ? [plots(visit, stats), stats.group_by && breakdown(visit, stats, period)] : card({}, nothing),
  ];
}
