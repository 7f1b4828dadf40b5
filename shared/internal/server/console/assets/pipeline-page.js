// One pipeline: how far it has got, why it has stopped, and its output.

import { get } from "./api.js";
import { h, slot } from "./dom.js";
import { count, eventTime, moment, plural } from "./format.js";
import { haltActions, haltBanner } from "./halt.js";
import { parse } from "./json.js";
import { live } from "./live.js";
import { outputCard } from "./output.js";
import { badge, banner, card, facts, figures, heading, href, idLine, scopeName } from "./parts.js";
import { payloadCard } from "./payload.js";
import { rememberScope, scopeOf } from "./session.js";

const keepText = (key) => key === "manifest" || key === "key";

function summary(pipeline, changed) {
  return [
    h("p.crumbs", h("a", { href: href("pipelines", scopeOf(pipeline)) }, "Pipelines of ", scopeName(pipeline))),
    heading(pipeline.pipeline_state_id, badge(pipeline.state), haltActions(pipeline, changed)),
    idLine("the pipeline's id", pipeline.pipeline_id),
    pipeline.error && haltBanner(pipeline.error),
    pipeline.wait_reason && banner("wait", "Waiting for a runner", h("p", pipeline.wait_reason)),
  ];
}

function progress(pipeline, limits) {
  const { lag, watermark_us: watermark } = pipeline;
  return figures([
    ["Lag", plural(lag, "batch", "batches"), `${count(pipeline.processed_sequence)} of ${count(pipeline.accepted_sequence)} processed`],
    watermark === null ? ["Watermark", "None yet", "A batch sets it"] : ["Watermark", eventTime(watermark), `${watermark} µs`],
    ["Keys", count(pipeline.keys), `of ${count(limits.max_keys)}`],
    ["Timers", count(pipeline.timers), `of ${count(limits.max_timers)}`],
  ]);
}

function details(pipeline, limits) {
  return card("Details", facts([
    ["Function", h("bdi", pipeline.function_id)],
    ["Queue", h("bdi", pipeline.queue)],
    ["Created", moment(pipeline.created_at)],
    ["Last commit", moment(pipeline.processed_at)],
    ["Timers fired to", pipeline.processed_watermark_us !== null && eventTime(pipeline.processed_watermark_us)],
    ["State", `${count(pipeline.state_bytes)} of ${plural(limits.max_state_bytes, "byte")}`],
    ["Output", plural(pipeline.output_rows, "row")],
    ["Skipped", pipeline.skipped > 0 && plural(pipeline.skipped, "row or timer", "rows or timers")],
    ["Manifest hash", h("span.mono", pipeline.manifest_sha256)],
  ]));
}

export async function pipelinePage({ id, signal }) {
  const top = slot((pipeline) => summary(pipeline, () => changed()));
  const [numbers, side] = [slot(progress), slot(details)];
  const manifestCard = slot((text) => payloadCard("Manifest", text));
  const output = outputCard(id);

  const changed = await live(signal, async () => {
    const { manifest, ...pipeline } = await get(`pipelines/${id}`, {}, keepText);
    const { limits, output_schema: columns } = parse(manifest, () => false);
    await output.show(columns, pipeline.output_rows);
    if (signal.aborted) return false;
    rememberScope(pipeline);
    top.show(pipeline);
    numbers.show(pipeline, limits);
    side.show(pipeline, limits);
    manifestCard.show(manifest);
    return true;
  });

  return [top.element, numbers.element, output.element, h("div.columns", manifestCard.element, side.element)];
}
