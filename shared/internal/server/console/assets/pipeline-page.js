// One pipeline: how far it has got, why it has stopped, and its output.

import { idLine } from "./action.js";
import { h } from "./dom.js";
import { count, eventTime, moment, plural } from "./format.js";
import { haltActions, haltBanner } from "./halt.js";
import { parse } from "./json.js";
import { outputCard } from "./output.js";
import { badge, banner, card, crumbs, facts, figures, heading, link, name } from "./parts.js";
import { payloadCard } from "./payload.js";
import { scopeName, scopeOf } from "./scope.js";

const REFRESH_MS = 3000;

const keepText = (key) => key === "manifest" || key === "key";

function progress(pipeline, limits) {
  const { lag, watermark_us: watermark } = pipeline;
  return figures([
    ["Lag", plural(lag, "batch", "batches"), `${count(pipeline.processed_sequence)} of ${count(pipeline.accepted_sequence)} processed`],
    watermark === null ? ["Watermark", "None yet", "A batch sets it"] : ["Watermark", eventTime(watermark), `${watermark} µs`],
    ["Keys", count(pipeline.keys), `of ${count(limits.max_keys)}`],
    ["Timers", count(pipeline.timers), `of ${count(limits.max_timers)}`],
  ]);
}

const details = (pipeline, limits) =>
  facts([
    ["Function", name(pipeline.function_id)],
    ["Queue", name(pipeline.queue)],
    ["Created", moment(pipeline.created_at)],
    ["Last commit", moment(pipeline.processed_at)],
    ["Timers fired to", pipeline.processed_watermark_us !== null && eventTime(pipeline.processed_watermark_us)],
    ["State", `${count(pipeline.state_bytes)} of ${plural(limits.max_state_bytes, "byte")}`],
    ["Skipped", pipeline.skipped > 0 && plural(pipeline.skipped, "row or timer", "rows or timers")],
    ["Manifest hash", h("span.mono", pipeline.manifest_sha256)],
  ]);

export async function pipelinePage(visit) {
  const pipeline = await visit.read(`pipelines/${visit.id}`, {}, { keepText, everyMS: REFRESH_MS });
  const { limits, output_schema: schema } = parse(pipeline.manifest, () => false);
  return [
    crumbs(link("pipelines", scopeOf(pipeline), "Pipelines of ", scopeName(pipeline))),
    heading(pipeline.pipeline_state_id, badge(pipeline.state), haltActions(visit, pipeline)),
    idLine("the pipeline's id", pipeline.pipeline_id),
    pipeline.error && haltBanner(pipeline.error),
    pipeline.wait_reason && banner("wait", "Waiting for a runner", h("p", pipeline.wait_reason)),
    progress(pipeline, limits),
    await outputCard(visit, pipeline, schema),
    h("div.columns", payloadCard("Manifest", pipeline.manifest), card({ title: "Details" }, details(pipeline, limits))),
  ];
}
