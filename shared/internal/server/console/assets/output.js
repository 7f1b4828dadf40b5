// A pipeline's output: from its oldest row, or following the rows to come.

import { get } from "./api.js";
import { fill, h, slot } from "./dom.js";
import { count, eventTime } from "./format.js";
import { parse } from "./json.js";
import { button, cardWith, empty, failure, segments, table } from "./parts.js";
import { inlinePayload } from "./payload.js";

const FIRST_ROWS = 10;
const PAGE_ROWS = 100;
const OLDEST = "oldest";
const FOLLOW = "follow";

const isRow = (_, parentKey) => parentKey === "items";
const cellsOf = (row) => parse(row, (key) => key !== undefined);

function column({ name, data_type: { type } }) {
  const isTime = (text) => type === "timestamp_microsecond_utc" && text !== "null";
  const cell = (text) => (isTime(text) ? h("span", { title: `${text} µs` }, eventTime(BigInt(text))) : inlinePayload(text));
  return [h("bdi", name), (cells) => cell(cells[name]), /^(int|float|decimal)/.test(type) ? "number" : "cell"];
}

/** Returns the output's card, and a function to call with the pipeline's output schema and its count of rows. */
export function outputCard(pipelineID) {
  const body = h("div");
  const modes = slot((chosen) => segments("Rows to show", [OLDEST, FOLLOW], chosen, (mode) => read((view = start(mode)))));
  const start = (mode) => ({ mode, rows: [], cursor: mode === FOLLOW ? "end" : undefined });
  let view = start(OLDEST);
  let columns, total;

  // Each view reads one page at a time, so that no row is shown twice.
  async function read(mine) {
    if (mine.reading) return;
    mine.reading = true;
    const following = mine.mode === FOLLOW;
    const limit = following || mine.rows.length >= FIRST_ROWS ? PAGE_ROWS : FIRST_ROWS;
    const totalBefore = total;
    let problem;
    try {
      const page = await get(`pipelines/${pipelineID}/output`, { cursor: mine.cursor, limit }, isRow);
      const rows = page.items.map(cellsOf);
      mine.rows = following ? [...rows.reverse(), ...mine.rows].slice(0, PAGE_ROWS) : [...mine.rows, ...rows];
      // If rows come faster than they are read, skip to the end: someone who follows wants the newest.
      mine.cursor = following && rows.length === limit ? "end" : page.next_cursor;
      mine.sampled ||= following && rows.length === limit;
      mine.totalRead = totalBefore;
      mine.atEnd = rows.length === 0;
    } catch (error) {
      problem = failure(error);
    }
    mine.reading = false;
    if (mine === view) draw(problem);
  }

  function footer({ mode, rows, atEnd, sampled }) {
    if (mode === FOLLOW) return sampled ? "Newest first. Rows come too fast to show them all." : "Newest first.";
    return [`${count(rows.length)} of ${count(total)} shown`, !atEnd && rows.length < total && button("Load more", () => read(view))];
  }

  function draw(problem) {
    const none = view.mode === FOLLOW
      ? empty("Waiting for rows", "Rows appear here as they are committed.")
      : empty("No output", total > 0 ? "All of it is past the retention period." : "Rows appear here once a batch has been processed.");
    modes.show(view.mode);
    fill(body, view.rows.length > 0 ? [table(columns.map(column), view.rows), h("footer", footer(view))] : !problem && none, problem);
  }

  async function show(schema, rows) {
    [columns, total] = [schema, rows];
    if (view.totalRead === total) return;
    if (view.mode === FOLLOW || view.rows.length < FIRST_ROWS) return read(view);
    view.totalRead = total;
    view.atEnd = false;
    fill(body.querySelector("footer"), footer(view)); // The rows are left alone, and with them the reader's selection.
  }

  return { element: cardWith("Output", modes.element, body), show };
}
