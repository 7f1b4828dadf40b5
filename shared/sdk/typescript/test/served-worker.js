// A worker program for the tests of `errand worker --serve` and of the Lambda layer. It writes its process id to PID_FILE.

import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "errand";

const worker = new Worker({ stopTimeout: 500 });

const echo = worker.handle("echo", "1", (job) => job.data);

// Ends the process on as many attempts as its data says.
worker.handle("crash", "1", async (job) => {
  const first = await job.step("first", () => job.attempt);
  if (job.attempt <= job.data) process.exit(3);
  return first;
});

// Waits on its first run until it is told to stop, and then returns all the same if its data says so.
worker.handle("hold", "1", async (job) => {
  if (job.loadCheckpoint(false)) return "resumed";
  await job.saveCheckpoint(true);
  await sleep(3_600_000, null, { signal: job.signal }).catch((error) => {
    if (job.data !== "returns") throw error;
  });
  return "stale";
});

// Fans out five items of as many bytes as its data says.
worker.handle("flow", "1", async (job) => {
  console.log("printing is harmless");
  await job.fanOut("echoes", echo, Array(5).fill("x".repeat(job.data)));
  const total = await job.step("total", async () => {
    let sum = 0;
    for await (const member of job.members("echoes")) sum += member.result.length;
    return sum;
  });
  return await job.call("child", echo, [total, 2n ** 64n - 1n]);
});

writeFileSync(process.env.PID_FILE, String(process.pid));
await worker.start();
