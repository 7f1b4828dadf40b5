// A pipeline's output, from either end. The page with the newest rows follows the pipeline.

import { h } from "./dom.js";
import { eventTime, plural } from "./format.js";
import { list, orTrouble } from "./list.js";
import { card, empty, segments, table } from "./parts.js";
import { inlinePayload } from "./payload.js";

const ROWS_SHOWN = 25;
const ORDERS = Object.entries({ newest: "Newest first", oldest: "Oldest first" });

const isCell = (_, parentKey) => typeof parentKey === "number";

function column({ name: title, data_type: { type } }) {
  const isTime = (text) => type === "timestamp_microsecond_utc" && /^-?\d+$/.test(text);
  const cell = (text) => (isTime(text) ? h("span", { title: `${text} µs` }, eventTime(text)) : inlinePayload(text));
  return [title, (row) => cell(row[title]), /^(int|float|decimal)/.test(type) ? "number" : "name"];
}

export async function outputCard(visit, { pipeline_id, created_at, output_rows: total }, schema) {
  const order = visit.recall("order") ?? "newest";
  const rows = list(
    visit,
    `pipelines/${pipeline_id}/output`,
    { order },
    {
      size: ROWS_SHOWN,
      keepText: isCell,
      labels: order === "newest" ? ["Newer", "Older"] : ["Older", "Newer"],
      // A pipeline that is deleted and made again has the same id, and may have as many rows.
      version: [created_at, total],
      everyMS: Infinity,
      draw: (items) => table(schema.map(column), items),
      none: empty("No output", total > 0 ? "All of it is past the retention period." : "Rows appear here as they are committed."),
    },
  );
  const controls = [h("span.muted", plural(total, "row")), segments("Order", ORDERS, order, (chosen) => visit.remember("order", chosen))];
  return card({ title: "Output", controls }, await orTrouble(visit, rows));
}
