// The client, against the example programs of errand dev and against a server that plays faults.

import { createServer } from "node:http";
import { Client, Problem, program, UnexpectedReply } from "errand";
import { beforeEach, expect, test } from "vitest";
import { collect, dev, hangingUp, listen } from "./support.js";

const DAY = 86_400_000;
const SOME_ID = "25affa09-2fe9-8985-95b3-c7e8945da41c";
const { url } = await dev();
const echo = program("echo", "1");

let client: Client;
beforeEach(({ task }) => {
  client = new Client({ url, namespace: task.id });
});

test("an equal submission is the same task", async () => {
  const [first, second] = [await client.submit(echo, { a: 1, b: 2 }), await client.submit(echo, { b: 2, a: 1 })];
  expect([first.created, second.created, second.taskId]).toEqual([true, false, first.taskId]);
});

test("numbers keep their digits, and a payload keeps its names", async () => {
  const data = { max_safe: 2 ** 53 - 1, next: 2n ** 53n, least: -(2n ** 63n), float: 1e20, zero: -0, created_at: "soon" };
  expect(await client.run(echo, data)).toEqual(data);
});

test("options reach the task", async () => {
  const runAt = new Date(Date.now() + DAY);
  const { taskId } = await client.submit(echo, 1, { runAt, idempotencyKey: "a&b=c", correlationKey: "", priority: "high" });
  expect(await client.find("a&b=c")).toMatchObject({ taskId, runAt, correlationKey: "", priority: "high" });
  expect(await client.find("another")).toBeUndefined();
  expect(await collect(client.tasks({ state: "queued" }))).toMatchObject([{ taskId }]);
  await expect(client.submit(echo, 2, { idempotencyKey: "a&b=c" })).rejects.toMatchObject({ code: "idempotency_conflict" });
  await expect(client.submit(echo, 2, { retries: 1 } as never)).rejects.toThrow("retries");
});

test("a batch answers each item in its place", async () => {
  const data = [Number.NaN, ...Array(500).keys(), "x".repeat(1_100_000), "x".repeat(3_000_000), "last"];
  const results = await client.submitBatch(data.map((item) => ({ program: echo, data: item, queue: "unserved" })));
  expect(results.flatMap((result) => (result instanceof Problem ? [result.pointer] : []))).toEqual([
    "/items/0",
    "/items/501/task/data",
    "/items/502",
  ]);
  for (const index of [1, 500, 503]) expect((await client.get(results[index])).data).toBe(data[index]);
});

test("a fan-out larger than a request keeps its order", async () => {
  const items = [..."01234"].map((digit) => digit.repeat(600_000));
  const submitted = await client.fanOut(echo, items);
  expect((await client.wait(submitted)).fanOut?.succeeded).toBe(5);
  expect((await collect(client.members(submitted))).map(({ result }) => result)).toEqual(items);
});

test("a missing result has its cause", async () => {
  const bigints = program("echo", "1", { result: (value) => BigInt(value as string) });
  await expect(client.run(bigints, "many")).rejects.toThrow("(echo@1) does not fit its schema: Cannot convert many");
  await expect(client.run(echo, 1, { queue: "typo", timeout: 10 })).rejects.toThrow('no worker has claimed it from the queue "typo"');
  await expect(client.run(echo, 1, { queue: "typo", signal: AbortSignal.timeout(10) })).rejects.toMatchObject({ name: "TimeoutError" });
  await expect(client.run(program("fail", "1"), { permanent: true })).rejects.toThrow("(fail@1) has no result: failed");
  await expect(client.get("../tokens")).rejects.toThrow("a task's id is a UUID");
});

test("schedules", async () => {
  const { schedules } = client;
  const made = await schedules.put(
    "nightly",
    echo,
    { a_b: 1 },
    { cron: "30 2 * * *", timeZone: "Asia/Tokyo", overlap: "allow", catchUp: 0 },
  );
  expect([made.next[0].getUTCHours(), made.task.data]).toEqual([17, { a_b: 1 }]);
  expect((await schedules.pause("nightly")).paused).toBe(true);
  expect(await client.result(await schedules.run("nightly"))).toEqual({ a_b: 1 });
  expect((await schedules.resume("nightly")).paused).toBe(false);
  expect((await schedules.put("nightly", echo, 2, { every: { days: 1 } })).everyMs).toBe(DAY);
  const now = Date.now();
  expect(await schedules.backfill("nightly", new Date(now - 3 * DAY), new Date(now - DAY))).toBe(2);
  expect(await collect(schedules.list())).toMatchObject([{ name: "nightly" }]);
  await schedules.delete("nightly");
  await expect(schedules.get("nightly")).rejects.toMatchObject({ code: "not_found" });
});

/** Returns a client of a server that gives these replies, or hangs up for null, and the idempotency keys that it gets. */
async function scripted(...replies: ([number, string] | null)[]) {
  const keys: unknown[] = [];
  const server = createServer((request, response) => {
    keys.push(request.headers["idempotency-key"]);
    const reply = replies.shift();
    if (reply) response.writeHead(reply[0]).end(reply[1]);
    else response.destroy();
  });
  return { client: new Client({ url: await listen(server) }), keys };
}

test("a signal is repeated under one key", async () => {
  const { client, keys } = await scripted([502, "Bad Gateway"], null, [429, '{"status":429,"code":"throttled"}'], [202, "{}"]);
  await client.signal(SOME_ID, "go");
  expect(keys[0]).toBeTruthy();
  expect(keys).toEqual(Array(4).fill(keys[0]));
});

test.each([
  [200, "<html>"],
  [200, '{"ok":true}'],
  [200, "[]"],
  [403, '{"message":"Forbidden"}'],
  [301, "moved"],
])("another service's %i %s is named", async (status, body) => {
  await expect((await scripted([status, body])).client.submit(echo, 1)).rejects.toThrow(UnexpectedReply);
});

test("a wrong URL or token is named", async () => {
  await expect(new Client({ url: await hangingUp() }).get(SOME_ID)).rejects.toThrow("is it running, and is the URL right");
  for (const url of ["127.0.0.1:8787", "http://", "http://127.0.0.1:port", "ftp://127.0.0.1"]) {
    expect(() => new Client({ url })).toThrow("must look like");
  }
  expect(() => new Client({ token: "two\nlines" })).toThrow("a character that no Errand token has");
});
