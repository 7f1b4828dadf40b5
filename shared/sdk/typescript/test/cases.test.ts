// The cases that every language passes.

import { Client, Worker } from "errand";
import { run } from "errand/testing";
import { afterAll, describe, expect, test } from "vitest";
import { type Op, script } from "./script.js";
import { CASES, collect, dev, quiet, until } from "./support.js";

interface Case {
  name: string;
  script: Op[];
  retry_delay_ms?: number;
  actions?: { when: string; do: "signal" | "cancel" | "undo" | "retry"; name: string; value?: unknown }[];
  expect: { state: string; result?: unknown; error?: string; attempt?: number; steps?: object; tasks?: object };
}

const { url } = await dev("--heartbeat-window", "6s");
const client = new Client({ url });
const worker = new Worker({ url, queue: "cases", logger: quiet });
const scriptHandler = worker.handle("script", "1", script);
const echo = worker.handle("echo", "1", (job) => {
  console.log("this is not the result", job.data);
  return job.data;
});
void worker.run();
afterAll(() => worker.stop());

const statesOf = (steps: { name: string; state: string }[]) => Object.fromEntries(steps.map(({ name, state }) => [name, state]));

test.each<string>(CASES.unchanged)("%s is unchanged by a handler that prints", async (text) => {
  const envelope = '"tenant_id":"a","namespace":"b","queue":"cases","program":{"id":"echo","version":"1"}';
  const { task_id } = await (await fetch(`${url}/v1/tasks`, { method: "POST", body: `{${envelope},"data":${text}}` })).json();
  const result = await client.result(task_id);
  expect(await (await fetch(`${url}/v1/tasks/${task_id}`)).text()).toContain(`"result":${text}`);
  expect({}).not.toHaveProperty("polluted");

  // What the client has read goes back unchanged too, except for a bare 1.0, which JavaScript cannot tell from 1.
  const { taskId } = await client.submit(echo, result);
  expect(await (await fetch(`${url}/v1/tasks/${taskId}`)).text()).toContain(`"data":${text === "1.0" ? "1" : text}`);
});

test.each<Case>(CASES.scripts)("$name", async ({ script, retry_delay_ms = 0, actions = [], expect: expected }) => {
  const submitted = await client.submit(scriptHandler, script, { retryDelay: retry_delay_ms });
  const get = () => client.get(submitted);
  for (const action of actions) {
    await until(get, (task) => (action.when === "checkpoint" ? task.checkpoint : task.state === action.when));
    if (action.do === "signal") await client.signal(submitted, action.name, action.value);
    else if (action.do === "retry") await client.retry(submitted, { fromStep: action.name });
    else await client[action.do](submitted);
  }

  const task = await until(get, ({ endedAt, undo }) => endedAt && undo !== "running");
  expect(task.error?.message ?? "").toContain(expected.error ?? "");
  const steps = await collect(client.steps(task));
  const tasks: Record<string, unknown> = {};
  for (const { name, taskId = "" } of steps) if (name in (expected.tasks ?? {})) tasks[name] = await client.result(taskId);
  const found = { final: false, ...task, error: expected.error, step_count: steps.length, steps: statesOf(steps), tasks };
  expect(Object.fromEntries(Object.entries(found).filter(([name]) => name in expected)), task.error?.message).toEqual(expected);
});

describe("without a service", () => {
  // errand/testing has no operator and no limit on sizes, and it stops at a continue-as-new.
  const needsNoService = ({ actions = [], script }: Case) =>
    actions.every((action) => action.do === "signal") && !script.some(({ op }) => op === "continue" || op === "text");

  test.each<Case>(CASES.scripts.filter(needsNoService))("$name", async ({ script, actions = [], expect: expected }) => {
    const signals: Record<string, unknown[]> = {};
    for (const { name, value } of actions) signals[name] = [...(signals[name] ?? []), value];
    const ran = await run(scriptHandler, script, { signals, worker });
    expect([ran.state, ran.result], ran.error).toEqual([expected.state, expected.result]);
    expect(ran.error ?? "").toContain(expected.error ?? "");
    if (expected.attempt) expect(ran.attempts).toBe(expected.attempt);
    if (expected.steps) expect(statesOf(Object.values(ran.steps))).toEqual(expected.steps);
    expect([...ran.undos, ...ran.started].map(({ step }) => step)).toEqual(expect.arrayContaining(Object.keys(expected.tasks ?? {})));
  });
});
