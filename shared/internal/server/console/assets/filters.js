// Filters and periods. They live in the URL under the API's names, so a page hands them on to the next.

import { form, h } from "./dom.js";
import { DAY_MS, HOUR_MS, MINUTE_MS, timestamp, utc } from "./format.js";
import { facts, go, href, name, segments } from "./parts.js";
import { grant } from "./session.js";
import { SLOW_MS, USUAL_MS } from "./visit.js";

const RANGES = new Map([
  ["1h", { label: "1 h", text: "the last hour", ms: HOUR_MS, step: "1m" }],
  ["6h", { label: "6 h", text: "the last 6 hours", ms: 6 * HOUR_MS, step: "5m" }],
  ["24h", { label: "24 h", text: "the last 24 hours", ms: DAY_MS, step: "15m" }],
  ["7d", { label: "7 d", text: "the last 7 days", ms: 7 * DAY_MS, step: "2h" }],
  ["30d", { label: "30 d", text: "the last 30 days", ms: 30 * DAY_MS, step: "6h" }],
]);

const LABELS = {
  tenant_id: "Tenant",
  namespace: "Namespace",
  state: "State",
  failed_members: "Has failed members",
  queue: "Queue",
  program: "Program",
  group: "Failure group",
  since: "Created from",
  until: "Created before",
  ended_since: "Ended from",
  ended_until: "Ended before",
  parent_id: "Parent",
  schedule: "Schedule",
  id_prefix: "Id starts with",
  idempotency_key: "Idempotency key",
  correlation_key: "Correlation key",
};

/** The filters that statistics and failure groups take. */
export const SUBJECT = ["tenant_id", "namespace", "queue", "program"];

/** Returns the named parameters that have a value. */
export const pick = (query, names) => Object.fromEntries(names.filter((key) => query[key] !== undefined).map((key) => [key, query[key]]));

/** Returns those of a URL's filters that statistics take, within the token's scope. */
export const subjectOf = (query) => ({ ...pick(grant, SUBJECT), ...pick(query, SUBJECT) });

/** A form that goes to the same page with the fields that are filled in. It keeps the parameters that it has no field for. */
export function filterForm(visit, fields, translate = (values) => values) {
  function submit(values) {
    const given = Object.entries(translate(values)).map(([key, value]) => [key, value?.trim() ? value : undefined]);
    const query = { ...visit.query, ...Object.fromEntries(given) };
    if (href(visit.section, query) === location.hash) visit.refresh();
    else go(visit.section, query);
  }
  return form(".filters", { key: location.hash, submit }, fields, h("button.primary", "Show"));
}

const valueText = (key, value) => name(/since|until/.test(key) ? utc(value) : String(value));

/** Lists what a filter of tasks selects. The scope is always listed, since leaving it out selects the most. */
export function filterFacts(filter) {
  const { tenant_id = "all", namespace = "all", ...rest } = filter;
  return facts(
    Object.entries({ tenant_id, namespace, ...rest }).map(([key, value]) => [LABELS[key], value !== undefined && valueText(key, value)]),
  );
}

/** Shows those of the named filters that are set, each as a link that removes it. */
export function filterChips({ section, query }, names) {
  function chip([key, value]) {
    const target = { href: href(section, { ...query, [key]: undefined }), title: "Remove this filter" };
    return h("a.chip", target, h("span.muted", `${LABELS[key]} `), valueText(key, value), " ×");
  }
  const chips = Object.entries(pick(query, names)).map(chip);
  return chips.length > 0 && h("nav.chips", { "aria-label": "Filters" }, chips);
}

/**
 * Returns the period in a URL: since and until, or else a range that ends now. inURL names it for another page,
 * bounds() gives the API's parameters, and everyMS says how often to read it, since a longer one costs more.
 */
export function periodOf({ since, until, range }, usual) {
  if (since && until) {
    const text = `${since.slice(0, 10)} ${since.slice(11, 16)} to ${until.slice(until.startsWith(since.slice(0, 10)) ? 11 : 0, 16)} UTC`;
    return { text: text.replace(/(?<=\d)T/, " "), inURL: { since, until }, everyMS: SLOW_MS, bounds: () => ({ since, until }) };
  }
  const chosen = RANGES.has(range) ? range : usual;
  const { text, ms, step } = RANGES.get(chosen);
  // The service widens a period in the same way, so a list of its tasks agrees with its counts.
  const unit = ms > DAY_MS ? HOUR_MS : MINUTE_MS;
  const everyMS = ms > DAY_MS ? 4 * SLOW_MS : ms > HOUR_MS ? SLOW_MS : USUAL_MS;
  return {
    text,
    step,
    everyMS,
    inURL: { range: chosen },
    bounds: () => ({ since: timestamp(Math.floor((Date.now() - ms) / unit) * unit) }),
  };
}

export function periodControl({ section, query }, period) {
  const choices = [...RANGES].map(([range, { label }]) => [range, label]);
  return segments("Period", choices, period.inURL.range, (range) => go(section, { ...query, range, since: undefined, until: undefined }));
}
