// The service's rules for steps, in memory and on a clock that jumps, for errand/testing.

import { type Json, parse, type RawJson, stringify } from "./json.js";
import type { Line, StoredStep } from "./line.js";
import type { FanOutCounts, Member, Progress } from "./models.js";

/** A child, a member or an undo, as the steps route takes it. */
export interface Call {
  program: { id: string; version: string };
  data: Json;
  detached?: boolean;
  retry_policy?: { max_attempts: number };
}

/** A step's entry, as the steps route takes it. */
export interface StepEntry {
  name: string;
  result?: Json;
  error?: string;
  sleep_ms?: number;
  signal?: string;
  timeout_ms?: number;
  call?: Call;
  fan_out?: Call & { items: Json[]; mode?: string; max_failures?: number };
  any?: string[];
  undo?: Call;
  withdraw?: string;
}

/** A result or an error. */
export type Ending = Pick<StoredStep, "result" | "error">;

type RunTask = (step: string, call: Call, member?: number) => Promise<Ending>;

const START = Date.UTC(2000, 0, 1);

/** Returns a value as the service would give it back. */
export function throughJson<T = Json>(value: unknown): T {
  return (parse(`[${stringify(value, "a value of the test")}]`) as [T])[0];
}

function kindOf(entry: StepEntry): string {
  if (entry.call?.detached) return "detached";
  return ["signal", "call", "fan_out", "any", "undo", "withdraw"].find((kind) => kind in entry) ?? ("sleep_ms" in entry ? "sleep" : "work");
}

/** A Line for one run. */
export class MemorySteps implements Line {
  readonly steps = new Map<string, StoredStep & { entry: StepEntry; due?: number; created_at: Date; ended_at?: Date }>();
  readonly undos = new Set<string>();
  checkpoint?: Json;
  progress?: Progress;
  nowMs = 0;
  readonly #signals: Map<string, Json[]>;
  readonly #runTask: RunTask;
  readonly #ended: string[] = [];
  readonly #members = new Map<string, Member[]>();

  constructor(signals: Record<string, Json[]>, runTask: RunTask) {
    this.#signals = new Map(Object.entries(signals));
    this.#runTask = runTask;
  }

  async beat({ checkpoint }: { checkpoint?: RawJson }): Promise<void> {
    this.checkpoint = throughJson(checkpoint);
  }

  reportProgress(progress: Progress): void {
    this.progress = throughJson<Progress>(progress);
  }

  async storeSteps(entries: RawJson[]): Promise<StoredStep[]> {
    const added = throughJson<StepEntry[]>(entries);
    for (const entry of added) this.add(entry);
    return added.map(({ name }) => this.view(name));
  }

  async *moreSteps(): AsyncGenerator<StoredStep> {}

  async *members(step: string): AsyncGenerator<Member> {
    yield* this.#members.get(step) ?? [];
  }

  async attach(items: RawJson[]): Promise<object> {
    return { items };
  }

  /** Returns a copy of a step as the service would write it. */
  view(name: string): StoredStep {
    return throughJson({ ...this.steps.get(name), entry: undefined, due: undefined });
  }

  /** Stores a step unless its name is taken. */
  add(entry: StepEntry): void {
    const { name } = entry;
    if (this.steps.has(name)) return;
    const [kind, delay] = [kindOf(entry), entry.sleep_ms ?? entry.timeout_ms];
    const due = delay === undefined ? delay : this.nowMs + delay;
    this.steps.set(name, { name, kind, state: "pending", entry, due, created_at: new Date(START + this.nowMs) });
    if (kind === "work") this.#end(name, entry.error === undefined ? { result: entry.result } : failed("failed", entry.error));
    if (kind === "detached") this.#end(name, { result: `task-of-${name}` });
    if (kind === "undo") this.undos.add(name);
    if (entry.withdraw !== undefined) {
      this.undos.delete(entry.withdraw);
      this.#withdraw(entry.withdraw, name);
    }
    if (kind === "undo" || kind === "withdraw") this.#end(name, {});
    const winner = entry.any && this.#ended.find((ended) => entry.any?.includes(ended));
    if (winner !== undefined) this.#decide(entry, winner);
  }

  /** Ends pending steps until these have ended. It returns false if only a signal could end one. */
  async waitFor(names: string[]): Promise<boolean> {
    while (names.some((name) => this.#isPending(name))) {
      const pending = [...this.steps.values()].filter(({ state }) => state === "pending");
      const ready = pending.find(({ entry }) => entry.call || entry.fan_out || this.#signals.get(entry.signal ?? "")?.length);
      const [timer] = pending.filter(({ due }) => due !== undefined).sort((a, b) => (a.due ?? 0) - (b.due ?? 0));
      if (ready) {
        this.#end(ready.name, await this.#carryOut(ready.entry));
      } else if (timer) {
        this.nowMs = Math.max(this.nowMs, timer.due ?? 0);
        this.#end(timer.name, timer.entry.signal ? failed("timed_out", `no signal "${timer.entry.signal}" came in time`) : {});
      } else {
        return false;
      }
    }
    return true;
  }

  async #carryOut({ name, call, fan_out, signal = "" }: StepEntry): Promise<Ending> {
    if (call) return this.#runTask(name, call);
    if (!fan_out) return { result: this.#signals.get(signal)?.shift() };
    const { items, mode = "all", max_failures = 0 } = fan_out;
    const members: Member[] = [];
    const counts = { total: items.length, pending: 0, active: 0, succeeded: 0, failed: 0, cancelled: 0 };
    let verdict: FanOutCounts["state"] | undefined;
    for (const [index, data] of items.entries()) {
      const ending: Ending = verdict ? {} : await this.#runTask(name, { ...fan_out, data }, index);
      const state: FanOutCounts["state"] = verdict ? "cancelled" : ending.error ? "failed" : "succeeded";
      members.push({ index, state, attempt: verdict ? 0 : 1, data, ...ending });
      counts[state]++;
      if (mode === "race" || (mode === "all" && counts.failed > max_failures)) verdict ??= state;
    }
    this.#members.set(name, members);
    return { result: { state: verdict ?? "succeeded", ...counts, ...(mode === "race" && { winner: 0 }) } };
  }

  #end(name: string, ending: Ending): void {
    Object.assign(this.steps.get(name) ?? {}, {
      state: ending.error ? "failed" : "succeeded",
      ended_at: new Date(START + this.nowMs),
      ...ending,
    });
    this.#ended.push(name);
    for (const { entry } of this.steps.values()) if (entry.any?.includes(name) && this.#isPending(entry.name)) this.#decide(entry, name);
  }

  #decide({ name, any = [] }: StepEntry, winner: string): void {
    this.#end(name, { result: winner });
    for (const loser of any) if (this.steps.get(loser)?.kind === "signal") this.#withdraw(loser, name);
  }

  #withdraw(name: string, by: string): void {
    if (this.#isPending(name)) this.#end(name, failed("withdrawn", `the step "${by}" withdrew it`));
  }

  #isPending(name: string): boolean {
    return this.steps.get(name)?.state === "pending";
  }
}

/** Returns the Ending of a step that failed. */
export function failed(code: string, message: string): Ending {
  return { error: { code, message } };
}
