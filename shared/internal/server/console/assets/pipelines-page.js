// The pipelines of one scope.

import { h } from "./dom.js";
import { filterForm } from "./filters.js";
import { count, eventTime } from "./format.js";
import { list, orTrouble } from "./list.js";
import { badge, card, empty, heading, idLink, name, table } from "./parts.js";
import { knownScopes, scopeFields, scopeLinks, scopeName, scopeOf, settleOnScope } from "./scope.js";
import { briefError } from "./task-list.js";

export function pipelineTable(pipelines, { withScope } = {}) {
  const columns = [
    ["Pipeline", (pipeline) => idLink("pipelines", pipeline.pipeline_id)],
    ["State", (pipeline) => badge(pipeline.state)],
    ["State id", (pipeline) => name(pipeline.pipeline_state_id), "name"],
    withScope && ["Scope", scopeName, "name"],
    ["Queue", (pipeline) => name(pipeline.queue), "name"],
    ["Detail", ({ error, wait_reason }) => (error ? briefError(error) : wait_reason), "wide"],
    ["Lag", (pipeline) => count(pipeline.lag), "number"],
    ["Output rows", (pipeline) => count(pipeline.output_rows), "number"],
    ["Watermark", (pipeline) => pipeline.watermark_us !== null && eventTime(pipeline.watermark_us), "name"],
  ];
  return table(columns, pipelines, (pipeline) => pipeline.pipeline_id);
}

export async function pipelinesPage(visit) {
  const scopes = await knownScopes(visit);
  const none = empty("No pipelines here", ["Deploy a process function with ", h("code", "errand pipeline create"), "."]);
  const read = () => list(visit, "pipelines", scopeOf(visit.query), { draw: pipelineTable, none });
  const pipelines = settleOnScope(visit, scopes) ? await orTrouble(visit, read()) : none;
  return [
    heading("Pipelines"),
    filterForm(visit, scopeFields(visit.query, scopes)),
    scopeLinks("pipelines", scopes, visit.query),
    card({}, pipelines),
  ];
}
