// Requests to the service, over connections that are kept alive.

import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { urlToHttpOptions } from "node:url";
import { ErrandError, messageOf, Problem, UnexpectedReply, Unreachable } from "./errors.js";
import { parse, type RawJson, stringify } from "./json.js";

const DEFAULT_URL = "http://127.0.0.1:8787";
/** How much of a request a list may fill. It leaves room for the other fields. */
const MAX_LIST_BYTES = 2 * 1024 * 1024 - 128 * 1024;
/** Longer than a long poll, and than a gateway's own limit. */
const TRY_TIMEOUT_MS = 60_000;
const PATIENCE_MS = 15_000;

/** Where the service is. */
export interface Connection {
  /** Default: ERRAND_URL, or that of a local `errand dev`. */
  url?: string;
  /** Default: ERRAND_TOKEN. */
  token?: string;
}

export type Query = Record<string, unknown>;

export interface Request {
  body?: unknown;
  query?: Query;
  headers?: Record<string, string>;
  /** How long to repeat the request while the fault may pass. */
  patienceMs?: number;
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** A reply of any status, not yet read. */
export interface Exchange {
  status: number;
  text: string;
  retryAfter?: string;
}

/** A successful reply. Its body is empty for 204. */
export interface Reply<T> {
  status: number;
  body: T;
}

/** Reports whether the same request may succeed later. */
export function isTransient(error: unknown): boolean {
  if (error instanceof Problem || error instanceof UnexpectedReply) return error.status === 429 || error.status >= 500;
  return error instanceof Unreachable;
}

/** Reports whether the service refused a request with one of these codes. */
export function hasCode(error: unknown, ...codes: string[]): error is Problem {
  return error instanceof Problem && codes.includes(error.code);
}

/** Returns the milliseconds to wait after so many failures in a row. They double, and are cut by up to half at random. */
export function backoff(failures: number, first = 100, most = 5000): number {
  return Math.round((Math.min(first * 2 ** (failures - 1), most) * (1 + Math.random())) / 2);
}

/** Divides JSON values into lists of at most `most` that each fit one request. */
export function split(values: RawJson[], most: number): RawJson[][] {
  const batches: RawJson[][] = [];
  let [batch, size]: [RawJson[] | undefined, number] = [undefined, 0];
  for (const value of values) {
    const bytes = Buffer.byteLength(value.text) + 1;
    if (!batch || batch.length === most || size + bytes > MAX_LIST_BYTES) {
      [batch, size] = [[], 0];
      batches.push(batch);
    }
    batch.push(value);
    size += bytes;
  }
  return batches;
}

/** Returns the header that carries an idempotency key, if there is one. */
export function keyHeader(key: string | undefined): Record<string, string> {
  if (key === undefined) return {};
  if (typeof key !== "string" || !/^[ -~]{1,255}$/.test(key) || key !== key.trim()) {
    throw new Problem(400, "invalid_input", "an idempotency key is 1 to 255 printable ASCII characters, with no space at either end");
  }
  return { "idempotency-key": key };
}

function queryString(query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const text = new URLSearchParams(
    given.map(([name, value]) => [name, String(value instanceof Date ? value.toJSON() : value)] as [string, string]),
  );
  return given.length > 0 ? `?${text}` : "";
}

/** Sends requests to one service. */
export class Transport {
  readonly url: string;
  readonly token: string;
  readonly #module: typeof http | typeof https;
  readonly #target: http.RequestOptions;
  readonly #prefix: string;
  readonly #headers: Record<string, string>;
  #hasAnswered = false;

  constructor({ url, token }: Connection) {
    this.url = (url || process.env.ERRAND_URL || DEFAULT_URL).trim().replace(/\/+$/, "");
    this.token = (token ?? process.env.ERRAND_TOKEN ?? "").trim();
    if (!/^https?:\/\/[^\s?#]+$/i.test(this.url) || !URL.canParse(this.url)) {
      throw new ErrandError(
        `the service's URL (the option url or ERRAND_URL) must look like ${DEFAULT_URL}, not ${JSON.stringify(this.url)}`,
      );
    }
    if (!/^[ -~]*$/.test(this.token))
      throw new ErrandError("the token (the option token or ERRAND_TOKEN) has a character that no Errand token has");
    const { protocol, hostname, port, path } = urlToHttpOptions(new URL(this.url));
    this.#module = protocol === "https:" ? https : http;
    this.#target = { hostname, port, agent: new this.#module.Agent({ keepAlive: true }) };
    this.#prefix = path === "/" ? "" : (path ?? "");
    this.#headers = { "content-type": "application/json", ...(this.token && { authorization: `Bearer ${this.token}` }) };
  }

  /** Sends a request, and repeats it while the fault may pass. */
  request<T>(method: string, path: string, request: Request = {}): Promise<Reply<T>> {
    const body = request.body === undefined ? undefined : stringify(request.body);
    return this.repeat(() => this.exchange(method, path + queryString(request.query), body, request), request);
  }

  /** Calls send until its reply is a success or a refusal. A service that has never answered is not waited for: its URL is probably wrong. */
  async repeat<T>(send: () => Promise<Exchange>, { patienceMs = PATIENCE_MS, signal }: Request): Promise<Reply<T>> {
    const giveUpAt = performance.now() + patienceMs;
    for (let failures = 1; ; failures++) {
      let reply: Exchange | undefined;
      try {
        reply = await send();
        this.#hasAnswered = true;
        return this.read<T>(reply);
      } catch (error) {
        signal?.throwIfAborted();
        const pause = backoff(failures) + (Number(reply?.retryAfter) * 1000 || 0);
        if (!isTransient(error) || !this.#hasAnswered || performance.now() + pause > giveUpAt) throw error;
        await sleep(pause, undefined, { signal });
      }
    }
  }

  /** Sends a request once. It fails only if there is no complete reply. */
  exchange(method: string, path: string, body: string | undefined, request: Request): Promise<Exchange> {
    const { timeoutMs = TRY_TIMEOUT_MS, signal } = request;
    const headers = { ...this.#headers, ...request.headers };
    return new Promise((resolve, reject) => {
      const fail = (error: NodeJS.ErrnoException) => {
        const cause = (messageOf(error) || String(error.code)).trim();
        reject(new Unreachable(`cannot reach Errand at ${this.url} (is it running, and is the URL right?): ${cause}`));
      };
      const outgoing = this.#module.request({ ...this.#target, method, path: this.#prefix + path, headers, signal, timeout: timeoutMs });
      outgoing.on("timeout", () => outgoing.destroy(new Error("timed out")));
      outgoing.on("error", (error: NodeJS.ErrnoException) => {
        const wasClosedWhileIdle = outgoing.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE");
        if (wasClosedWhileIdle) resolve(this.exchange(method, path, body, request));
        else fail(error);
      });
      outgoing.on("response", (response) => {
        const chunks: Buffer[] = [];
        response.on("data", (chunk: Buffer) => chunks.push(chunk)).on("error", fail);
        response.on("end", () => {
          resolve({
            status: response.statusCode ?? 0,
            text: Buffer.concat(chunks).toString(),
            retryAfter: response.headers["retry-after"],
          });
        });
      });
      outgoing.end(body);
    });
  }

  /** Returns the body of a success, or throws what the reply stands for. */
  read<T>({ status, text }: Exchange): Reply<T> {
    let body: Partial<Problem> | null;
    try {
      body = status === 204 ? {} : (parse(text) as Partial<Problem> | null);
    } catch {
      body = null;
    }
    if (body && typeof body === "object" && status >= 200 && status < 300) return { status, body: body as T };
    if (body?.status !== status || !body.code) throw new UnexpectedReply(this.url, status, text);
    const hint =
      status === 404 && body.detail?.includes("route") ? ` (is ${this.url} the right URL, and is the service as new as this package?)` : "";
    throw new Problem(status, body.code, `${body.detail}${hint}`, body.pointer);
  }

  /** Returns the body of a reply, unless it lacks a field that Errand's has. */
  require<T extends object>({ status, body }: Reply<T>, field: string): T {
    if (!(field in body)) throw new UnexpectedReply(this.url, status, stringify(body));
    return body;
  }

  /** Yields the items of a list, and fetches each page when it is needed. */
  async *items<T>(path: string, query: Query, headers?: Record<string, string>): AsyncGenerator<T> {
    let cursor = query.cursor;
    do {
      const reply = await this.request<{ items: T[]; next_cursor: string | null }>("GET", path, { query: { ...query, cursor }, headers });
      yield* this.require(reply, "items").items;
      cursor = reply.body.next_cursor;
    } while (cursor);
  }

  /** Returns the field of a fan-out that holds its items. Items that do not fit one request are uploaded first, in pages. */
  async attach(items: RawJson[]): Promise<{ items: RawJson[] } | { pages: string[] }> {
    const batches = split(items, items.length);
    if (batches.length <= 1) return { items };
    const pages = [];
    for (const batch of batches)
      pages.push((await this.request<{ page: string }>("POST", "/v1/fanouts/pages", { body: { items: batch } })).body.page);
    return { pages };
  }
}
