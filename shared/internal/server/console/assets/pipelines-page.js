// The pipelines of one scope.

import { h } from "./dom.js";
import { count, eventTime } from "./format.js";
import { paged } from "./paged.js";
import { badge, card, empty, heading, idLink, table } from "./parts.js";
import { askForScope, chosenScope, otherScopes, scopeForm } from "./scope.js";
import { rememberScope } from "./session.js";

const detail = ({ error, wait_reason }) => (error ? h("span.error", { title: error.message }, error.message) : wait_reason);

const pipelineTable = (pipelines) => table([
  ["Pipeline", (pipeline) => idLink("pipelines", pipeline.pipeline_id)],
  ["State", (pipeline) => badge(pipeline.state)],
  ["State id", (pipeline) => pipeline.pipeline_state_id, "name"],
  ["Queue", (pipeline) => pipeline.queue, "name"],
  ["Detail", detail, "rest"],
  ["Lag", (pipeline) => count(pipeline.lag), "number"],
  ["Output rows", (pipeline) => count(pipeline.output_rows), "number"],
  ["Watermark", (pipeline) => (pipeline.watermark_us === null ? "–" : eventTime(pipeline.watermark_us)), "number"],
], pipelines);

export async function pipelinesPage({ query }) {
  const scope = chosenScope("pipelines", query);
  const draw = (pipelines) => {
    rememberScope(scope);
    return pipelineTable(pipelines);
  };
  const none = empty("No pipelines in this scope", ["Deploy a process function with ", h("code", "errand pipeline create"), "."]);
  const list = scope ? paged("pipelines", scope, draw, none) : askForScope("pipelines", "Pipelines");
  return [heading("Pipelines"), scopeForm("pipelines", { ...query, ...scope }), otherScopes("pipelines", scope), card(null, await list)];
}
