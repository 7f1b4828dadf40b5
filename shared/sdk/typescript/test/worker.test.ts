// What is particular to TypeScript's handlers, and the features that the shared cases leave out.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, type Job, program, Snooze, Worker } from "errand";
import { run } from "errand/testing";
import { beforeEach, expect, test } from "vitest";
import { collect, dev, listen, quiet, serve, until } from "./support.js";

const HOUR = 3_600_000;
const [{ url }, mortal] = await Promise.all([dev("--heartbeat-window", "4s"), dev("--heartbeat-window", "1s")]);
const client = new Client({ url });
const child = program("child", "1");

let worker: Worker;
let log: string[];
beforeEach(({ task }) => {
  log = [];
  const note = (line: string) => log.push(line);
  worker = new Worker({ url, queue: task.id, concurrency: 2, logger: { info: note, warn: note } });
});

function cents(value: unknown): number {
  if (typeof value !== "number") throw new Error("expected a number of cents");
  return value;
}

test("data that does not fit its schema fails the task at once", async () => {
  const double = worker.handle("double", "1", (job) => 2 * job.data, { data: { parse: cents } });
  void serve(worker);
  expect(await client.run(double, 21)).toBe(42);
  const { error, attempt } = await client.wait(await client.submit(double, "21" as never));
  expect([error?.message, attempt]).toEqual(["the data for double@1 does not fit its schema: expected a number of cents", 1]);
});

test("an error shows its cause and where it was thrown, and is not quoted in the log", async () => {
  const fails = (job: Job<string>) => Promise.reject(new TypeError(job.data, { cause: new Error("the cause") }));
  const handler = worker.handle("fail", "1", fails, { backoff: { first: { hours: 2 }, longest: { hours: 4 } } });
  void serve(worker);
  const submitted = await client.submit(handler, "secret");
  const task = await until(
    () => client.get(submitted),
    ({ error }) => error,
  );
  expect(task.error?.message).toMatch(/^TypeError: secret: Error: the cause\n {4}at .*worker\.test\.ts/);
  expect(Math.round((Number(task.waitUntil) - Number(task.startedAt)) / HOUR)).toBeOneOf([1, 2]);
  expect(log.join()).toContain("TypeError");
  expect(log.join()).not.toContain("secret");
});

test("no more attempts run at once than the concurrency", async () => {
  let [running, most] = [0, 0];
  const handler = worker.handle("count", "1", async () => {
    most = Math.max(most, ++running);
    await until(() => most > 1);
    await sleep(5);
    running--;
  });
  void serve(worker);
  await client.result(await client.fanOut(handler, Array(20).keys()));
  expect(most).toBe(2);
});

test("a client sees progress, and a cancelled attempt is still settled", async () => {
  const slow = worker.handle("slow", "1", async (job) => {
    job.progress(1, 4, "é".repeat(200));
    await once(job.signal, "abort");
    throw job.signal.reason;
  });
  void serve(worker);
  const submitted = await client.submit(slow, null);
  const updates = client.watch(submitted);
  expect((await updates.next()).value.progress).toEqual({ done: 1, total: 4, message: "é".repeat(128) });
  await client.cancel(submitted);
  expect((await collect(updates)).map(({ state }) => state)).toEqual(["cancelled"]);
  await until(() => log.join().includes("an outcome (failed) was not recorded: lease_lost"));
});

test("a handler is stopped once the service has been gone for a window", async () => {
  const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  const jobs: Job[] = [];
  const abandoned = new Worker({ url: mortal.url, queue: "gone", logger: quiet });
  const hold = abandoned.handle("hold", "1", (job) => {
    jobs.push(job);
    return once(job.signal, "abort");
  });
  void serve(abandoned);
  await new Client({ url: mortal.url }).submit(hold, null, { traceparent });
  const { signal, labels } = await until(() => jobs[0]);
  await mortal.end();
  expect((await until(() => signal.reason)).message).toContain("could not be reached");
  expect(labels["errand.traceparent"]).toBe(traceparent);
});

test("a claim from an older service is given back", async () => {
  const bodies: unknown[] = [];
  const claim = '{"lease":"old","dispatch":{"heartbeat_window_ms":0},"attempt_timeout_ms":60000}';
  const older = createServer(async (request, response) => response.end(bodies.push(await json(request)) === 1 ? claim : "{}"));
  const refusing = new Worker({ url: await listen(older), logger: quiet });
  refusing.handle("any", "1", () => {});
  await expect(refusing.run()).rejects.toThrow("older than this package");
  expect(bodies[1]).toEqual({ lease: "old", outcome: { kind: "snoozed" } });
});

test("a broken worker leaves a backlog to a healthy one", async () => {
  const healthy = new Worker({ url, queue: worker.queue, logger: quiet });
  const handler = healthy.handle("fragile", "1", () => "done");
  worker.handle("fragile", "1", () => Promise.reject(new Error("no database")));
  const backlog = await client.fanOut(handler, Array(50).keys(), { maxAttempts: 1, mode: "all_settled" });
  void serve(worker);
  await until(() => log.join().includes("slows its claims of fragile@1"));
  void serve(healthy);
  expect((await client.wait(backlog)).fanOut?.succeeded).toBeGreaterThanOrEqual(40);
});

test("a snooze can hold a limit", async () => {
  await fetch(`${url}/v1/limits/crm`, { method: "PUT", body: '{"match":{"programs":["held"]},"concurrency":5}' });
  const held = worker.handle("held", "1", () => Promise.reject(new Snooze({ hours: 1 }, { holdLimit: "crm" })));
  void serve(worker);
  const first = await client.submit(held, 1);
  await until(async () => (await client.get(first)).waitReason === "snoozed");
  const second = await client.submit(held, 2);
  expect(
    (
      await until(
        () => client.get(second),
        ({ waitReason = "worker" }) => waitReason !== "worker",
      )
    ).limit,
  ).toBe("crm");
});

test("a fan-out step uploads items that do not fit a request", async () => {
  const length = worker.handle("length", "1", (job: Job<string>) => job.data.length);
  const parent = worker.handle("parent", "1", async (job) => {
    await job.fanOut("parts", length, Array(4).fill("x".repeat(700_000)));
    return job.step("read", async () => (await collect(job.members("parts"))).map(({ result }) => result));
  });
  void serve(worker);
  expect(await client.run(parent, null)).toEqual(Array(4).fill(700_000));
});

test("branches all start before the task waits, and one that is not awaited yet rejects nothing", async () => {
  const handler = worker.handle("branches", "1", async (job) => {
    const branch = async (hours: number) => {
      await job.step(`before-${hours}`, () => sleep(hours));
      await job.sleep(`sleep-${hours}`, { hours });
      return hours;
    };
    const last = branch(3);
    return [...(await Promise.all([branch(1), branch(2)])), await last];
  });
  expect(await run(handler, null)).toMatchObject({ result: [1, 2, 3], elapsedMs: 3 * HOUR });
});

test("a step that is started and not awaited does not suspend the task", async () => {
  const handler = worker.handle("later", "1", async (job) => {
    const approval = job.waitFor("approval");
    await sleep(5);
    await job.step("ask", () => "asked");
    return approval;
  });
  expect(await run(handler, null)).toMatchObject({ state: "waiting", steps: { ask: { result: "asked" } } });
});

test("a wait passes catch by, and aborts the job's signal", async () => {
  const seen: string[] = [];
  const handler = worker.handle("wait", "1", async (job) => {
    job.signal.addEventListener("abort", () => seen.push("abort"));
    await job.waitFor("never").catch(() => seen.push("catch"));
  });
  expect([(await run(handler, null)).state, seen]).toEqual(["waiting", ["abort"]]);
});

test("a step gives what was stored, on its first call too", async () => {
  const handler = worker.handle("date", "1", async (job) => typeof (await job.step("now", () => new Date())));
  expect((await run(handler, null)).result).toBe("string");
});

const circle: unknown[] = [];
circle.push(circle);

test.each<[string, (job: Job) => unknown]>([
  ['the result of the step "a" cannot be written as JSON: /x/0 is Infinity', (job) => job.step("a", () => ({ x: [1 / 0] }))],
  ['the result of the step "a" does not fit its schema', (job) => job.step("a", () => "1", { result: cents })],
  ["/a~1b is a value of the type Map", () => ({ "a/b": new Map() })],
  ["/0 is a value of the type Promise", () => [Promise.resolve()]],
  ["/f is a function", () => ({ f: cents })],
  ["it is an integer that does not fit 64 bits", () => 2n ** 64n],
  ["it is text with a lone surrogate", () => "\ud800"],
  ["it is an invalid Date", () => new Date("never")],
  ["it contains itself", () => circle],
  ["without control characters", (job) => job.sleep("a\n", 1)],
  ["a duration is a number of milliseconds", (job) => job.sleep("a", "1h" as never)],
  ["a duration is a number of milliseconds", (job) => job.sleep("a", { weeks: 1 } as never)],
  ["a program is a handler", (job) => job.call("a", "child" as never, 1)],
  ["is stored with the kind work, not sleep", (job) => job.sleep("stored", 1)],
  ["progress is counted in integers", (job) => job.progress(0.5)],
])("a mistake fails the task at once: %s", async (cause, body) => {
  const { error, attempts } = await run(worker.handle("mistake", "1", body), null, { steps: { stored: 1 } });
  expect([error, attempts]).toEqual([expect.stringContaining(cause), 1]);
});

test("stand-ins replace children and members", async () => {
  const parent = worker.handle("parent", "1", async (job) => {
    const [one, { state }] = await job.all([job.call("one", child, 1), job.fanOut("many", child, [1, 2, 3])]);
    return [one, state, (await collect(job.members("many"))).map((member) => member.state)];
  });
  const { result } = await run(parent, null, { children: { one: "done", many: [1, new Error("down"), 3] } });
  expect(result).toEqual(["done", "failed", ["succeeded", "failed", "cancelled"]]);
  await expect(run(parent, null)).rejects.toThrow('nothing runs child@1 for the step "one"');
});

test("a handler is checked when it is registered", () => {
  expect(() => worker.handle("Upper", "1", () => {})).toThrow("not 'Upper'");
  worker.handle("a", "1", () => {});
  expect(() => worker.handle("a", "1", () => {})).toThrow("a@1 has a handler already");
});
