// The claim, and the calls that an attempt makes under its lease.

import type { Transport } from "./http.js";
import type { Json, RawJson } from "./json.js";
import type { Failure, Progress } from "./models.js";

/** A step as the service writes it. */
export interface StoredStep {
  name: string;
  kind: string;
  state: "pending" | "succeeded" | "failed";
  result?: Json;
  error?: Failure;
  missing_payloads?: string[];
}

/** A claim as the service writes it. */
export interface Claim {
  lease: string;
  dispatch: {
    activity_type: string;
    workflow_id: string;
    run_id: string;
    attempt: number;
    labels: Record<string, string>;
    heartbeat_window_ms: number;
  };
  data: Json;
  checkpoint?: Json;
  attempt_timeout_ms: number;
  max_attempts: number;
  effect_key: string;
  steps_key: string;
  steps?: StoredStep[];
  steps_cursor?: string;
  reverses?: unknown;
}

/** What an attempt needs from the service. The module errand/testing has one that needs no service. */
export interface Line {
  /** Stores a checkpoint or progress, and resolves once it is durable. */
  beat(fields: { checkpoint?: RawJson; progress?: Progress }): Promise<unknown>;
  /** Has progress sent within a second, and does not wait for that. */
  reportProgress(progress: Progress): void;
  /** Stores steps, and returns each as it is stored. */
  storeSteps(entries: RawJson[]): Promise<StoredStep[]>;
  /** Yields the steps that did not fit the claim. */
  moreSteps(cursor: string): AsyncIterable<StoredStep>;
  /** Yields the members of a step's fan-out. */
  members(step: string): AsyncIterable<unknown>;
  /** Returns the field of a fan-out that holds its items, and uploads them if they are too large for that. */
  attach(items: RawJson[]): Promise<object>;
}

/** Returns the Line to a real service. */
export function httpLine(transport: Transport, { lease, dispatch }: Claim, reportProgress: Line["reportProgress"]): Line {
  const list = <T>(noun: string, query: object) =>
    transport.items<T>(`/v1/tasks/${dispatch.workflow_id}/${noun}`, { limit: 1000, ...query }, { "errand-lease": lease });
  return {
    beat: (fields) => transport.request("POST", "/v1/work/heartbeat", { body: { lease, ...fields } }),
    reportProgress,
    async storeSteps(steps) {
      // A step's work is done again if its result is not stored, so this waits out a short outage.
      return (await transport.request<{ steps: StoredStep[] }>("POST", "/v1/work/steps", { body: { lease, steps }, patienceMs: 60_000 }))
        .body.steps;
    },
    moreSteps: (cursor) => list("steps", { cursor }),
    members: (step) => list("members", { step }),
    attach: (items) => transport.attach(items),
  };
}
