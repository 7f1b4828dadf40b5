// Calls to the public API. Paths are relative, so the console also works under a prefix.

import { parse } from "./json.js";
import { token } from "./session.js";

/** A refusal or a fault. The status is 0 if the service did not answer. */
export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** Appends the parameters that have a value to a path. */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const get = (path, query, keepText) => send(withQuery(path, query), {}, keepText);

export const post = (path, body) => send(path, { method: "POST", body: body && JSON.stringify(body) });

async function send(path, options, keepText) {
  const headers = { "Content-Type": "application/json" };
  if (token()) headers.Authorization = `Bearer ${token()}`;
  let response, text;
  try {
    response = await fetch(`v1/${path}`, { ...options, headers });
    text = await response.text();
  } catch {
    throw new Problem(0, "The service did not answer.");
  }
  if (response.ok) return parse(text, keepText);
  // A gateway's own errors are not problem documents.
  const ours = response.headers.get("Content-Type") === "application/problem+json";
  throw new Problem(response.status, ours ? parse(text).detail : `The service answered with status ${response.status}.`);
}
