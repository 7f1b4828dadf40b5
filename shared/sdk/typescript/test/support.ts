// Starts the servers and workers that the tests use, all on loopback.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { type AddressInfo, createServer, type Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Logger, Worker } from "errand";
import { afterAll, onTestFinished, vi } from "vitest";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const CHECKOUT = join(PACKAGE, "../../..");
export const BINARY = process.env.ERRAND_TEST_BINARY ?? join(CHECKOUT, "bin/errand");
export const CASES = JSON.parse(readFileSync(join(CHECKOUT, "shared/sdk/cases/cases.json"), "utf8"));
export const quiet: Logger = { info() {}, warn() {} };

for (const name of Object.keys(process.env)) if (/^ERRAND_(?!TEST_)/.test(name)) delete process.env[name];

/** Runs errand dev until the file's tests have ended. */
export async function dev(...flags: string[]) {
  const folder = mkdtempSync(join(tmpdir(), "errand-"));
  const running = spawn(BINARY, ["dev", "--addr", "127.0.0.1:0", "--data", folder, "--json", ...flags], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(running, "exit");
  const end = () => {
    running.kill("SIGKILL");
    return exited;
  };
  afterAll(async () => {
    await end();
    rmSync(folder, { recursive: true });
  });
  const [line] = await once(createInterface(running.stdout), "line");
  return { url: JSON.parse(line).url, folder, end };
}

/** Runs a worker until the test has ended, and does not wait for it to stop. */
export function serve(worker: Worker): Promise<void> {
  onTestFinished(() => worker.stop());
  return worker.run();
}

/** Runs Node until the test has ended. In the package's folder, a program can import errand. */
export function node(args: string[], env: Record<string, string>) {
  const running: ChildProcess = spawn(process.execPath, args, { cwd: PACKAGE, env: { ...process.env, ...env } });
  onTestFinished(() => void running.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  running.stdout?.on("data", (chunk) => (output.stdout += chunk));
  running.stderr?.on("data", (chunk) => (output.stderr += chunk));
  return { running, output, ended: once(running, "close").then(([status]) => ({ status, ...output })) };
}

/** Calls read until what it returns holds. */
export function until<T>(read: () => T | Promise<T>, holds: (value: T) => unknown = Boolean): Promise<T> {
  const look = async () => {
    const value = await read();
    if (!holds(value)) throw new Error(`it is still ${JSON.stringify(value)}`);
    return value;
  };
  return vi.waitFor(look, { timeout: 50_000, interval: 5 });
}

/** Array.fromAsync, which Node 20 lacks. */
export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Returns the URL of a server of the test's own that hangs up on every connection. */
export function hangingUp(): Promise<string> {
  return listen(createServer((socket) => socket.destroy()));
}

/** Runs a server until the test has ended, and returns its URL. */
export async function listen(server: Server): Promise<string> {
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
