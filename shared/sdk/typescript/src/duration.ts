import { inspect } from "node:util";
import { PayloadError } from "./errors.js";

/** A number of milliseconds, or units that are added up, as in `{ hours: 72 }`. */
export type Duration = number | { days?: number; hours?: number; minutes?: number; seconds?: number; milliseconds?: number };

const UNITS: Record<string, number> = { days: 86_400_000, hours: 3_600_000, minutes: 60_000, seconds: 1000, milliseconds: 1 };

/** Returns a duration in whole milliseconds. A negative one counts as none. */
export function milliseconds(duration: Duration): number {
  const parts = typeof duration === "number" ? [["milliseconds", duration] as const] : Object.entries(duration ?? {});
  const total = parts.reduce((sum, [unit, count]) => sum + (UNITS[unit] ?? Number.NaN) * (count ?? 0), 0);
  if (parts.length === 0 || !Number.isFinite(total)) {
    throw new PayloadError(`a duration is a number of milliseconds or an object such as { hours: 2 }, not ${inspect(duration)}`);
  }
  return Math.max(Math.round(total), 0);
}
