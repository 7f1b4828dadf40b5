// Why a pipeline has halted, and the ways to end the halt.

import { actionButton } from "./action.js";
import { get, post } from "./api.js";
import { h } from "./dom.js";
import { when } from "./format.js";
import { banner, message, name } from "./parts.js";
import { excerpt } from "./payload.js";
import { canWrite } from "./session.js";

const CAUSES = {
  handler_failed: "The handler reported an error",
  invalid_result: "The handler's result broke a rule",
  limit_exceeded: "A limit of the manifest was reached",
  runner_lost: "Runners keep dying here",
  unknown_function: "No worker took this function",
  unreadable: "A stored batch or state cannot be read",
};

export function haltBanner(halt) {
  const place = [
    ` at batch ${halt.sequence}`,
    halt.row !== undefined && `, row ${halt.row}`,
    halt.timer && [", timer ", h("code", name(halt.timer))],
    halt.key && [", key ", excerpt(halt.key)],
  ];
  const note = h("p.muted", "Halted ", when(halt.halted_at), place, ". It still accepts input, and nothing is lost.");
  return banner("bad", CAUSES[halt.code] ?? halt.code, message(halt.message), note);
}

export function haltActions(visit, { pipeline_id, created_at, error: halt }) {
  if (!halt || !canWrite()) return null;
  const culprit = halt.row !== undefined ? "row" : halt.timer && "timer";

  async function moot() {
    const now = await get(`pipelines/${pipeline_id}`);
    if (now.created_at !== created_at) return "The pipeline has been deleted and made again.";
    if (now.error?.halt_id === halt.halt_id) return undefined;
    return `That halt had already been dealt with, and the pipeline ${now.error ? "has halted again since" : "is running"}.`;
  }

  const resolve = (route, done) => async () => {
    await post(`pipelines/${pipeline_id}/${route}`, { halt_id: halt.halt_id });
    return done;
  };
  const skip = {
    title: `Skip this ${culprit}?`,
    text: "The handler never sees it, and the pipeline goes on from the next. This cannot be undone.",
    confirm: `Skip ${culprit}`,
    danger: true,
    moot,
    act: resolve("skip", `The ${culprit} was skipped.`),
  };
  const resume = {
    title: "Resume this pipeline?",
    text: "It tries the same place again, and halts there again unless the cause is gone.",
    confirm: "Resume pipeline",
    moot,
    act: resolve("resume", "The pipeline was resumed."),
  };
  return h("div.actions.end", culprit && actionButton(visit, "Skip", skip), actionButton(visit, "Resume", resume, ".primary"));
}
