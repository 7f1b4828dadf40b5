// The list of tasks, with its filters, and the actions on all that match them.

import { bulkCancelButton, bulkRetryButton } from "./bulk.js";
import { h } from "./dom.js";
import { filterChips, filterForm, pick } from "./filters.js";
import { orTrouble } from "./list.js";
import { card, empty, heading, href, link, selectField, textField } from "./parts.js";
import { pauseBanners, readPauses } from "./pause.js";
import { knownScopes, maySearch, rememberScope, scopeFields, scopeLinks, scopeOf, settleOnScope } from "./scope.js";
import { canWrite, grant } from "./session.js";
import { taskList, taskTable } from "./task-list.js";

const UNFINISHED = ["queued", "running", "waiting"];
const FAILED_MEMBERS = "succeeded with failed members";
const STATES = [["", "any"], ...[...UNFINISHED, "succeeded", FAILED_MEMBERS, "failed", "cancelled"].map((state) => [state, state])];
// These come from links on other pages, and have no field.
const LINKED = ["group", "since", "until", "ended_since", "ended_until", "parent_id", "schedule", "id_prefix", "idempotency_key"];
const FILTERS = ["state", "failed_members", "queue", "program", "correlation_key", ...LINKED];

function filters(visit, scopes) {
  const { query } = visit;
  const text = (label, key) => textField(label, key, { defaultValue: query[key], placeholder: "any" });
  const fields = [
    scopeFields(query, scopes),
    selectField("State", "state", STATES, query.failed_members ? FAILED_MEMBERS : query.state),
    text("Queue", "queue"),
    text("Program", "program"),
    text("Correlation key", "correlation_key"),
  ];
  const translate = (values) =>
    values.state === FAILED_MEMBERS ? { ...values, state: "", failed_members: "true" } : { ...values, failed_members: "" };
  return filterForm(visit, fields, translate);
}

function bulkButton(visit, filter) {
  if (!canWrite()) return null;
  if (UNFINISHED.includes(filter.state)) return bulkCancelButton(visit, "Cancel all…", filter);
  const retriable = ["failed", "cancelled"].includes(filter.state) || filter.group || filter.failed_members;
  return retriable && bulkRetryButton(visit, "Retry all…", filter, ".primary");
}

export async function tasksPage(visit) {
  const pauses = readPauses(visit);
  const scopes = await knownScopes(visit);
  const filtered = Object.keys(pick(visit.query, FILTERS)).length > 0;
  const submitOne = ["Submit a task with ", h("code", "errand submit FILE"), "."];
  if (!(filtered && maySearch({ ...grant, ...visit.query })) && !settleOnScope(visit, scopes)) {
    const prompt = empty("No tasks are known yet", submitOne, "If you know a tenant and a namespace, enter them above.");
    return [heading("Tasks"), filters(visit, scopes), card({}, prompt)];
  }

  const filter = { ...scopeOf(grant), ...pick(visit.query, ["tenant_id", "namespace", ...FILTERS]) };
  const none = filtered
    ? empty("No task matches", link("tasks", scopeOf(filter), "Clear the filters"))
    : empty("No tasks in this scope", "Names are matched exactly, letter case included.", submitOne);
  function draw(tasks) {
    if (filter.namespace) rememberScope(visit, filter);
    return taskTable(tasks, { withScope: !filter.namespace });
  }
  const tasks = await orTrouble(visit, taskList(visit, filter, { draw, none }));
  return [
    heading("Tasks", h("div.actions.end", bulkButton(visit, filter))),
    filters(visit, scopes),
    filterChips(visit, LINKED) || scopeLinks("tasks", scopes, visit.query),
    pauseBanners(visit, await pauses, filter),
    card({}, tasks),
  ];
}

/** An address that earlier releases had, and that bookmarks may still have. */
export function failedPage() {
  location.replace(href("tasks", { state: "failed" }));
  return null;
}
