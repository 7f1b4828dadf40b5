// Numbers, durations and times as people read them.

import { h } from "./dom.js";

const HOUR_MS = 3_600_000;
const UNITS = [["d", 24 * HOUR_MS], ["h", HOUR_MS], ["min", 60_000], ["s", 1000]];

export const count = (n) => n.toLocaleString("en-US");

export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

export const words = (name) => name.replaceAll("_", " ");

export const program = ({ id, version }) => `${id}@${version}`;

/** Spells milliseconds in their largest units, such as "2 min 5 s". */
export function duration(ms, units = 2) {
  const first = UNITS.findIndex(([, size]) => ms >= size);
  if (first < 0) return `${Math.max(ms, 0)} ms`;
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

/** Shows a time as its distance from now, which updateTimes keeps true. */
export const when = (time) => h("time.relative", { datetime: time, title: time }, relative(time));

export const utc = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;

export const moment = (time) => time && [h("time", { datetime: time }, utc(time)), " ", h("span.muted", when(time))];

/** Spells microseconds since 1970 in full, or as the number if that is no date of the years 0 to 9999. */
export function eventTime(microseconds) {
  const us = BigInt(microseconds);
  const fraction = ((us % 1_000_000n) + 1_000_000n) % 1_000_000n;
  const date = new Date(Number((us - fraction) / 1000n));
  if (!(date.getUTCFullYear() >= 0 && date.getUTCFullYear() <= 9999)) return `${us} µs`;
  const digits = fraction > 0n ? `.${String(fraction).padStart(6, "0").replace(/000$/, "")}` : "";
  return utc(date.toISOString()).replace(" UTC", `${digits} UTC`);
}

export function updateTimes() {
  for (const element of document.querySelectorAll("time.relative")) {
    const text = relative(element.dateTime);
    if (element.textContent !== text) element.textContent = text;
  }
}
