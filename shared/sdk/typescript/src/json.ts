// JSON that leaves numbers as they are. JSON.parse rounds an integer above 2^53, and JSON.stringify writes 1.0 as 1 and NaN as null.

import { randomUUID } from "node:crypto";
import { PayloadError } from "./errors.js";

/** A value that has been read from JSON. An integer that a number cannot hold is a bigint. */
export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

/** What a value of the type T is after it has been stored and read back. A Date is a string, and undefined is null. */
export type Stored<T> = unknown extends T
  ? T
  : T extends { toJSON(): infer Written }
    ? Written
    : T extends string | number | bigint | boolean | null
      ? T
      : T extends object
        ? { [Key in keyof T]: Stored<Exclude<T[Key], undefined>> }
        : null;

/** Text that is JSON already. */
export class RawJson {
  constructor(readonly text: string) {}
}

const MAX_DEPTH = 64;
/** Our requests put this many containers around a payload, at most. */
const ENVELOPE_DEPTH = 8;

// The service spells numbers in one way, so these find every long integer, and every float that has a whole value.
const MAY_HAVE_SPECIAL_NUMBER = /[:,[]-?\d{16}|\d\.0[,\]}]|\de\+/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MARK = randomUUID();

/** For each object or array that was read, how its floats with a whole value were spelled, so that they are written back as floats. */
const spellings = new WeakMap<object, Map<string, string>>();

function remember(holder: object, key: string, spelling: string): void {
  spellings.set(holder, (spellings.get(holder) ?? new Map<string, string>()).set(key, spelling));
}

/** Reads a JSON object or array from the service. */
export function parse(text: string): unknown {
  if (!MAY_HAVE_SPECIAL_NUMBER.test(text)) return JSON.parse(text);
  // Node 20 does not show a reviver the text of a number, so the special ones are passed to it as marked strings.
  const marked = text.replace(STRING_OR_NUMBER, (token) => {
    if (token.startsWith('"')) return token;
    const isSpecial = isInteger(token) ? !Number.isSafeInteger(Number(token)) : Number.isInteger(Number(token));
    return isSpecial ? `"${MARK}${token}"` : token;
  });
  return JSON.parse(marked, function (this: object, key, value: unknown) {
    if (typeof value !== "string" || !value.startsWith(MARK)) return value;
    const token = value.slice(MARK.length);
    if (isInteger(token)) return BigInt(token);
    remember(this, key, token);
    return Number(token);
  });
}

function isInteger(token: string): boolean {
  return !/[.eE]/.test(token);
}

/** Returns value, or its spelling if it is the float with a whole value that holder[key] was read as. */
export function asSpelledIn(holder: object, key: string, value: unknown): unknown {
  const spelling = typeof value === "number" ? spellings.get(holder)?.get(key) : undefined;
  return spelling !== undefined && Object.is(Number(spelling), value) ? new RawJson(spelling) : value;
}

/** Why a value cannot be written. The path is filled in as it rises, so that a good value costs no pointers. */
class Fault {
  readonly path: string[] = [];
  constructor(readonly reason?: string) {}
}

/** Writes a value as JSON. The error says what is at fault and where. */
export function stringify(value: unknown, what = "the request"): string {
  try {
    return write(value, 0);
  } catch (fault) {
    if (!(fault instanceof Fault)) throw fault;
    const pointer = fault.path.map((key) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
    const cause = fault.reason
      ? `${pointer || "it"} is ${fault.reason}`
      : `it contains itself, or is more than ${MAX_DEPTH} containers deep`;
    throw new PayloadError(`${what} cannot be written as JSON: ${cause}`);
  }
}

/** Writes a payload now, so that a later change to it has no effect and an error can name it. */
export function raw(value: unknown, what: string): RawJson {
  return new RawJson(stringify(value, what));
}

function write(value: unknown, depth: number): string {
  switch (typeof value) {
    case "string":
      if (!value.isWellFormed()) throw new Fault("text with a lone surrogate");
      return JSON.stringify(value);
    case "number":
      return writeNumber(value);
    case "bigint":
      if (value < -(2n ** 63n) || value >= 2n ** 64n) throw new Fault("an integer that does not fit 64 bits; send it as a string");
      return String(value);
    case "boolean":
      return String(value);
    case "undefined":
      return "null";
    case "object":
      return value === null ? "null" : writeObject(value, depth + 1);
    default:
      throw new Fault(`a ${typeof value}`);
  }
}

function writeNumber(value: number): string {
  if (!Number.isFinite(value)) throw new Fault(String(value));
  if (Object.is(value, -0)) return "-0.0";
  // A whole number above 2^53 may have been rounded, so it is written as the float that it is.
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? value.toExponential() : String(value);
}

function writeObject(value: object, depth: number): string {
  if (value instanceof RawJson) return value.text;
  if (depth > MAX_DEPTH + ENVELOPE_DEPTH) throw new Fault();
  if (value instanceof Date && Number.isNaN(value.getTime())) throw new Fault("an invalid Date");
  if ("toJSON" in value && typeof value.toJSON === "function") return write(value.toJSON(), depth);
  if (Array.isArray(value)) return `[${Array.from(value, (item, index) => writeChild(value, String(index), item, depth)).join(",")}]`;
  // JSON.stringify would write a Map, a Set, an Error or a Promise as {}, and lose what it holds.
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind !== "Object") throw new Fault(`a value of the type ${kind}`);
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return `{${fields.map(([key, field]) => `${write(key, depth)}:${writeChild(value, key, field, depth)}`).join(",")}}`;
}

function writeChild(holder: object, key: string, value: unknown, depth: number): string {
  try {
    return write(asSpelledIn(holder, key, value), depth);
  } catch (fault) {
    if (fault instanceof Fault) fault.path.unshift(key);
    throw fault;
  }
}
