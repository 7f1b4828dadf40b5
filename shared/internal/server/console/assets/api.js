// Calls to the public API. Paths are relative, so the console also works under a prefix.

import { parse } from "./json.js";
import { noteAnswer, token } from "./session.js";

const READ_TIMEOUT_MS = 10_000;
// A little more than API Gateway allows a request.
const WRITE_TIMEOUT_MS = 31_000;

/** A refusal by the service, which has a code, or a fault on the way to it, which has none. */
export class Problem extends Error {
  constructor(detail, status = 0, code = undefined) {
    super(detail);
    Object.assign(this, { status, code });
  }

  /** Whether the same request may succeed later. */
  get passing() {
    return !this.code || this.status === 429 || this.status >= 500;
  }
}

/** Appends the parameters that have a value to a path. */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/** Reads a route. keepText is as for parse. */
export const get = (path, query, keepText) => send(withQuery(path, query), {}, READ_TIMEOUT_MS, keepText);

/** Asks for a change. A body that is a string is sent as it is. key is the Idempotency-Key. */
export function post(path, body, key) {
  const request = {
    method: "POST",
    body: typeof body === "string" ? body : JSON.stringify(body),
    headers: key && { "Idempotency-Key": key },
  };
  return send(path, request, WRITE_TIMEOUT_MS);
}

/** Resolves to undefined in place of "not found". */
export const unlessMissing = (reading) => reading.catch((error) => (error.code === "not_found" ? undefined : Promise.reject(error)));

async function send(path, request, timeoutMS, keepText) {
  const secret = token();
  const headers = { "Content-Type": "application/json", ...request.headers, ...(secret && { Authorization: `Bearer ${secret}` }) };
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), timeoutMS);
  let response, text;
  try {
    response = await fetch(`v1/${path}`, { ...request, headers, signal: timeout.signal });
    text = await response.text();
  } catch {
    throw new Problem(timeout.signal.aborted ? `The service did not answer in ${timeoutMS / 1000} s.` : "The service cannot be reached.");
  } finally {
    clearTimeout(timer);
  }

  const type = response.headers.get("Content-Type");
  if (response.status === 204) return undefined;
  if (response.ok && type === "application/json") {
    noteAnswer(secret);
    return parse(text, keepText);
  }
  if (type !== "application/problem+json") {
    throw new Problem(`A gateway in front of the service answered with status ${response.status}.`, response.status);
  }
  const { detail, code } = parse(text);
  noteAnswer(secret, code === "unauthenticated" ? detail : undefined);
  throw new Problem(detail, response.status, code);
}
