// A worker as a program: its heartbeats, its stops, and its messages when it is set up wrongly.

import { readFileSync } from "node:fs";
import { Client, program } from "errand";
import { expect, test } from "vitest";
import { dev, hangingUp, node, until } from "./support.js";

const WINDOW_MS = 1000;
const [{ url }, guarded] = await Promise.all([dev("--heartbeat-window", `${WINDOW_MS}ms`), dev("--auth")]);
const client = new Client({ url });

const workerProcess = (queue: string, env = {}) => node(["test/busy-worker.js"], { ERRAND_URL: url, ERRAND_QUEUE: queue, ...env });
const submit = (queue: string, id: string, data: string | number, maxAttempts: number) =>
  client.submit(program(id, "1"), data, { queue, maxAttempts });

test("leases live while a handler holds the CPU and the event loop for three windows", async () => {
  workerProcess("compute");
  const computing = await submit("compute", "compute", 4 * WINDOW_MS, 1);
  await until(
    () => client.get(computing),
    (task) => task.progress ?? task.endedAt,
  );
  const meanwhile = await submit("compute", "echo", "it arrives meanwhile", 1);
  expect([await client.result(computing), await client.result(meanwhile)]).toEqual([null, "it arrives meanwhile"]);
});

test("a graceful stop gives tasks back unspent", async () => {
  const first = workerProcess("stops");
  const tasks = [await submit("stops", "pause", "obeys", 2), await submit("stops", "pause", "ignores", 2)];
  const onceOnly = await submit("stops", "pause", "obeys", 1);
  for (const task of [...tasks, onceOnly]) await until(async () => (await client.get(task)).checkpoint);
  first.running.kill("SIGTERM");
  expect((await first.ended).status).toBe(0);
  expect((await client.get(onceOnly)).error?.message).toContain("the worker is stopping");
  workerProcess("stops");
  for (const task of tasks) expect(await client.wait(task)).toMatchObject({ result: first.running.pid, attempt: 1 });
});

test("a worker that is refused exits with the cause", async () => {
  const headers = { authorization: `Bearer ${readFileSync(`${guarded.folder}/admin-token`, "utf8").trim()}` };
  const { token } = await (
    await fetch(`${guarded.url}/v1/tokens`, { method: "POST", headers, body: '{"role":"worker","queues":["mail"]}' })
  ).json();
  for (const [env, cause] of [
    [{ ERRAND_TOKEN: "wrong" }, "ERRAND_TOKEN"],
    [{ ERRAND_TOKEN: token }, 'queue "other": forbidden'],
    [{ ERRAND_TOKEN: token, ERRAND_URL: `${guarded.url}/v1` }, "the right URL"],
    [{ ERRAND_URL: "localhost:8787" }, "must look like http://"],
  ] as const) {
    const { status, stderr } = await workerProcess("other", { ERRAND_URL: guarded.url, ...env }).ended;
    expect([status, stderr.includes(cause), stderr.includes("    at ")], stderr).toEqual([1, true, false]);
  }
});

test("a worker says that it cannot reach the service, and keeps trying", async () => {
  const nowhere = await hangingUp();
  const { running, output, ended } = workerProcess("any", { ERRAND_URL: nowhere });
  await until(() => output.stderr.split(`cannot reach Errand at ${nowhere}`).length > 2);
  running.kill("SIGINT");
  expect((await ended).status).toBe(0);
});
