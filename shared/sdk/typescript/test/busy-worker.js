// A worker program whose handlers misbehave, for the tests that need a process of its own.

import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "errand";

const worker = new Worker({ stopTimeout: 500 });

worker.handle("echo", "1", (job) => job.data);

worker.handle("compute", "1", (job) => {
  job.progress(1);
  for (const end = Date.now() + job.data; Date.now() < end; );
});

// Waits on its first run until it is told to stop, or for an hour. A later run returns the checkpoint.
worker.handle("pause", "1", async (job) => {
  const checkpoint = job.loadCheckpoint(null);
  if (checkpoint) return checkpoint;
  await job.saveCheckpoint(process.pid);
  return sleep(3_600_000, null, { signal: job.data === "obeys" ? job.signal : undefined });
});

await worker.start();
