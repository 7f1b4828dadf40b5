// A worker under `errand worker --serve`.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client, program } from "errand";
import { expect, onTestFinished, test } from "vitest";
import { BINARY, dev, PACKAGE, until } from "./support.js";

const { url, folder } = await dev("--heartbeat-window", "2s");
const client = new Client({ url });

function served(queue: string) {
  const pidFile = join(folder, `${queue}.pid`);
  const server = spawn(BINARY, ["worker", "--serve", "--queue", queue, "--", process.execPath, "test/served-worker.js"], {
    cwd: PACKAGE,
    env: { ...process.env, ERRAND_URL: url, PID_FILE: pidFile },
    stdio: "ignore",
  });
  onTestFinished(() => void server.kill("SIGKILL"));
  return { server, pids: () => [Number(server.pid), Number(readFileSync(pidFile, "utf8"))] };
}

const submit = (queue: string, id: string, data: string | number, maxAttempts = 2) =>
  client.submit(program(id, "1"), data, { queue, maxAttempts, retryDelay: 0 });

/** Returns how the task's attempts ended, newest first. */
async function outcomes({ taskId }: { taskId: string }): Promise<string[]> {
  const { items } = await (await fetch(`${url}/v1/tasks/${taskId}/attempts`)).json();
  return items.map(({ outcome }: { outcome: string }) => outcome);
}

test("a crashed program is restarted, and spends an attempt", async () => {
  served("crashes");
  const once = await client.wait(await submit("crashes", "crash", 1));
  const ran = (await outcomes(once)).filter((outcome) => outcome !== "snoozed");
  expect([once.result, once.attempt, ran]).toEqual([1, 2, ["succeeded", "failed"]]);
  const always = await client.wait(await submit("crashes", "crash", 99));
  expect(always.error?.message).toContain("the worker's process ended: exit status 3");
});

test("an attempt that was frozen past its lease is not settled at the thaw", async () => {
  const { pids } = served("frozen");
  const task = await submit("frozen", "hold", "returns", 5);
  await until(async () => (await client.get(task)).checkpoint);
  try {
    for (const pid of pids()) process.kill(pid, "SIGSTOP");
    await until(async () => (await outcomes(task)).includes("lost"));
  } finally {
    for (const pid of pids()) process.kill(pid, "SIGCONT");
  }
  expect(await client.result(task)).toBe("resumed");
  expect((await outcomes(task)).filter((outcome) => outcome === "succeeded")).toHaveLength(1);
});

test("large fan-outs pass, and a stop gives tasks back unspent", async () => {
  const { server } = served("flows");
  expect(await client.result(await submit("flows", "flow", 600_000))).toEqual([3_000_000, 2n ** 64n - 1n]);
  const task = await submit("flows", "hold", "obeys");
  await until(async () => (await client.get(task)).checkpoint);
  server.kill("SIGTERM");
  expect((await once(server, "exit"))[0]).toBe(0);
  expect(new Set(await outcomes(task))).toEqual(new Set(["snoozed"]));
});
