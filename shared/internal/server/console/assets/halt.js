// Why a pipeline has halted, and the ways to end the halt.

import { post } from "./api.js";
import { confirm } from "./confirm.js";
import { h } from "./dom.js";
import { when } from "./format.js";
import { banner, button, notify } from "./parts.js";
import { canWrite } from "./session.js";

const CAUSES = {
  handler_failed: "The handler reported an error",
  invalid_result: "The handler's result broke a rule",
  limit_exceeded: "A limit of the manifest was reached",
  runner_lost: "Runners keep dying here",
  unknown_function: "No worker has this function",
  unreadable: "A stored batch or state cannot be read",
};

/** Returns what a skip would leave out, if the halt names anything. */
const culprit = (halt) => (halt.row !== undefined ? "row" : halt.timer && "timer");

export const haltBanner = (halt) => banner("bad", CAUSES[halt.code] ?? halt.code,
  h("pre.message", halt.message),
  h("p.muted", "Halted ", when(halt.halted_at), ` at batch ${halt.sequence}`,
    halt.row !== undefined && `, row ${halt.row}`,
    halt.timer && [", timer ", h("code", halt.timer)],
    halt.key && [", key ", h("code", halt.key)],
    ". It still accepts input, and nothing is lost."));

export function haltActions({ pipeline_id, error: halt }, changed) {
  if (!halt || !canWrite()) return null;
  const resolve = (route, done) => async () => {
    await post(`pipelines/${pipeline_id}/${route}`, { halt_id: halt.halt_id });
    notify(done);
    await changed();
  };
  const skip = () => confirm({
    title: `Skip this ${culprit(halt)}?`,
    text: "The handler never sees it, and the pipeline goes on from the next. This cannot be undone.",
    action: `Skip ${culprit(halt)}`,
    danger: true,
    act: resolve("skip", `The ${culprit(halt)} was skipped.`),
  });
  const resume = () => confirm({
    title: "Resume this pipeline?",
    text: "It tries the same place again, and halts there again unless the cause is gone.",
    action: "Resume pipeline",
    act: resolve("resume", "The pipeline was resumed."),
  });
  return h("div.actions.end", culprit(halt) && button("Skip", skip), button("Resume", resume, ".primary"));
}
