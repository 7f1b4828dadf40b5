// The handler that carries out the shared cases' scripts. shared/sdk/cases/README.md says what each operation does.

import { once } from "node:events";
import { Continue, Final, type Job, Permanent, program, RetryAfter, Snooze, type Started, StepError } from "errand";

export interface Op {
  op: string;
  name: string;
  value?: unknown;
  fail?: "retryable" | "permanent" | "final" | "retry_after" | "snooze";
  times?: number;
  ms?: number;
  signal?: string;
  target?: string;
  ops?: Op[];
  items?: Op[][];
  length?: boolean;
  catch?: boolean;
  swallow?: boolean;
}

export const SCRIPT = program<Op[], unknown[]>("script", "1");

/** The effect key of each run of a name, by task id and name. */
const runs = new Map<string, string[]>();

function keysOf(job: Job<Op[]>, { name }: Op): string[] {
  const keys = runs.get(job.taskId + name) ?? [];
  runs.set(job.taskId + name, keys);
  return keys;
}

function act(job: Job<Op[]>, op: Op, key: string): unknown {
  const count = keysOf(job, op).push(key);
  if (op.fail && count <= (op.times ?? count)) {
    throw {
      retryable: new Error("planned failure"),
      permanent: new Permanent("planned failure"),
      final: new Final("planned failure"),
      retry_after: new RetryAfter("planned failure", 0),
      snooze: new Snooze(0),
    }[op.fail];
  }
  return op.ops ? carryOut(job, op.ops[0]) : (op.value ?? count);
}

function start(job: Job<Op[]>, op: Op): Started<unknown> {
  const { name, ops = [] } = op;
  if (op.op === "step") return job.step(name, (key) => act(job, op, key));
  if (op.op === "sleep") return job.sleep(name, op.ms ?? 0);
  if (op.op === "wait_for") return job.waitFor(name, { signal: op.signal, timeout: op.ms });
  if (op.op === "call") return job.call(name, SCRIPT, ops);
  if (op.op === "undo") return job.undo(name, SCRIPT, ops, { reverses: op.target });
  if (op.op === "withdraw") return job.withdraw(name, op.target ?? "");
  throw new Permanent(`there is no operation ${op.op}`);
}

async function carryOut(job: Job<Op[]>, op: Op): Promise<unknown> {
  const { name, ops = [], times = 0 } = op;
  switch (op.op) {
    case "value":
      return op.value;
    case "nan":
      return Number.NaN;
    case "text":
      return "x".repeat(times);
    case "act":
      return act(job, op, job.effectKey);
    case "runs":
      return keysOf(job, op).length;
    case "keys":
      return new Set(keysOf(job, op)).size;
    case "save":
      return job.saveCheckpoint(op.value);
    case "load":
      return job.loadCheckpoint(null);
    case "hold":
      await once(job.signal, "abort");
      throw job.signal.reason;
    case "continue":
      throw new Continue(ops);
    case "reverses":
      return [job.reverses?.step, job.reverses?.result, [...runs.values()].flat().includes(job.reverses?.effectKey ?? "")];
    case "detach":
      return job.detach(name, SCRIPT, ops).then(() => null);
    case "fan_out": {
      const { state, succeeded, failed } = await job.fanOut(name, SCRIPT, op.items ?? [], { mode: "all_settled" });
      return [state, succeeded, failed];
    }
    case "members": {
      const results = [];
      for await (const member of job.members(name)) results.push(member.result);
      return results;
    }
    case "all": {
      const copies = Array.from({ length: times }, (_, n) => ops.map((inner) => ({ ...inner, name: inner.name + n }))).flat();
      return (await job.all((times ? copies : ops).map((inner) => start(job, inner)))).slice(0, ops.length);
    }
    case "first":
      return job.first(
        name,
        ops.map((inner) => start(job, inner)),
      );
    default:
      return start(job, op);
  }
}

export async function script(job: Job<Op[]>): Promise<unknown[]> {
  const values = [];
  for (const op of job.data) {
    try {
      const value = await carryOut(job, op);
      values.push(op.length ? String(value).length : value);
    } catch (error) {
      if (op.catch && error instanceof StepError) values.push(error.code);
      else if (op.swallow) values.push(null);
      else throw error;
    }
  }
  return values;
}
