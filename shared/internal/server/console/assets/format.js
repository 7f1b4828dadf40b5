// Numbers, durations and times as people read them.

import { h } from "./dom.js";

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

const UNITS = [
  ["d", DAY_MS],
  ["h", HOUR_MS],
  ["min", MINUTE_MS],
  ["s", 1000],
];
const NUMBERS = new Intl.NumberFormat("en-US");

export const count = (n) => NUMBERS.format(n);

export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

export const words = (name) => name.replaceAll("_", " ");

export const program = ({ id, version }) => `${id}@${version}`;

/** Spells a share. It is 0% or 100% only if that is exact. */
export function percent(part, whole) {
  const share = (100 * part) / whole;
  if (share > 0 && share < 0.1) return "<0.1%";
  return share > 99.9 && share < 100 ? ">99.9%" : `${Number(share.toFixed(1))}%`;
}

/** Spells milliseconds in their largest units, such as "2 min 5 s". */
export function duration(ms, units = 2) {
  const first = UNITS.findIndex(([, size]) => ms >= size);
  if (first < 0) return `${Math.max(Math.round(ms), 0)} ms`;
  if (ms < 10_000 && units > 1) return `${Math.round(ms / 100) / 10} s`;
  const parts = [];
  for (const [name, size] of UNITS.slice(first, first + units)) {
    if (ms >= size) parts.push(`${Math.floor(ms / size)} ${name}`);
    ms %= size;
  }
  return parts.join(" ");
}

function relative(time) {
  const ms = Date.parse(time) - Date.now();
  if (Math.abs(ms) < 1000) return "just now";
  return ms < 0 ? `${duration(-ms, 1)} ago` : `in ${duration(ms, ms < HOUR_MS ? 1 : 2)}`;
}

export const utc = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;

/** Shows a time as its distance from now. */
export const when = (time) => h("time", { datetime: time, title: utc(time) }, relative(time));

export const moment = (time) => time && [h("time", { datetime: time }, utc(time)), " ", h("span.muted", when(time))];

/** Spells milliseconds since 1970 as RFC 3339, to the second. */
export const timestamp = (ms) => `${new Date(ms).toISOString().slice(0, 19)}Z`;

/** Spells microseconds since 1970 in full, or as the number if that is no date of the years 0 to 9999. */
export function eventTime(microseconds) {
  const us = BigInt(microseconds);
  const fraction = ((us % 1_000_000n) + 1_000_000n) % 1_000_000n;
  const date = new Date(Number((us - fraction) / 1000n));
  if (!(date.getUTCFullYear() >= 0 && date.getUTCFullYear() <= 9999)) return `${us} µs`;
  const digits = fraction > 0n ? `.${String(fraction).padStart(6, "0").replace(/000$/, "")}` : "";
  return utc(date.toISOString()).replace(" UTC", `${digits} UTC`);
}
