import { Worker } from "../../../../shared/sdk/typescript/dist/index.js";

const worker = new Worker();
worker.handle("echo", "1", (job) => job.data);
await worker.start();
