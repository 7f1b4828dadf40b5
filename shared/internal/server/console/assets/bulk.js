// Retrying or cancelling every task that matches a filter, at a pace, after saying how many that is.

import { actionButton } from "./action.js";
import { post } from "./api.js";
import { h } from "./dom.js";
import { filterFacts } from "./filters.js";
import { count, duration, plural, when } from "./format.js";
import { page } from "./list.js";
import { badge, card, go, idLink, table, textField } from "./parts.js";
import { maySearch, scopeOf } from "./scope.js";
import { progressOf } from "./task-list.js";
import { SLOW_MS } from "./visit.js";

const USUAL_PER_SECOND = 50;
const OPERATIONS_SHOWN = 5;

function operation(action, query, { verb, extraFields }) {
  const filter = { ...query, failed_members: query.failed_members ? true : undefined };

  async function prepare() {
    const { count: n, skipped, complete } = await post("operations", { action, filter, dry_run: true });
    const tasks = `${complete ? "" : "at least "}${plural(n, "task")}`;
    const left = skipped > 0 && ` Another ${count(skipped)} match but would refuse it, and are left as they are.`;
    if (n === 0 && complete) return { text: [`There is no task to ${action}.`, left], confirm: null };
    const takes = `At ${USUAL_PER_SECOND} a second that takes ${complete ? "about" : "over"} ${duration(1000 * Math.ceil(n / USUAL_PER_SECOND))}.`;
    const pace = { type: "number", min: 1, max: 1000, required: true, defaultValue: USUAL_PER_SECOND };
    return {
      text: [`This will ${action} `, h("strong", tasks), ", and any more that match by the time you confirm.", left, ` ${takes}`],
      fields: [
        filterFacts(filter),
        textField("Tasks a second", "per_second", pace),
        extraFields,
        h("p.muted", "It runs in the service, and goes on if you close the console. The next page shows its progress, and can cancel it."),
      ],
      confirm: `${verb} ${tasks}`,
    };
  }

  async function act({ per_second, version }, key) {
    const options = { per_second: Number(per_second), program_version: version?.trim() || undefined };
    go(`tasks/${(await post("operations", { action, filter, ...options }, key)).task_id}`);
  }

  return { title: `${verb} all that match?`, text: "Counting the tasks…", danger: action === "cancel", prepare, act };
}

export function bulkRetryButton(visit, label, filter, style) {
  const extraFields = textField("Program version", "version", { placeholder: "unchanged" });
  return actionButton(visit, label, operation("retry", filter, { verb: "Retry", extraFields }), style);
}

export const bulkCancelButton = (visit, label, filter) => actionButton(visit, label, operation("cancel", filter, { verb: "Cancel" }));

/** Lists the latest operations, so that someone who joins an incident sees what is being done already. */
export async function operationsCard(visit, subject) {
  const read = () => page(visit, "operations", scopeOf(subject), { size: OPERATIONS_SHOWN, everyMS: SLOW_MS }).catch(() => undefined);
  const found = maySearch(subject) && (await read());
  if (!found || (found.whole && found.items.length === 0)) return null;
  const columns = [
    ["Operation", (task) => idLink("tasks", task.task_id)],
    ["Action", (task) => describeOperation(task)?.title],
    ["State", (task) => badge(task.state)],
    ["Progress", (task) => task.progress && progressOf(task), "wide"],
    ["Started", (task) => when(task.created_at), "number"],
  ];
  return card(
    { title: "Bulk operations" },
    table(columns, found.items, (task) => task.task_id),
    found.footer,
  );
}

/** Says what an operation's task does and has done. For any other task it returns undefined. */
export function describeOperation({ program, data, result }) {
  if (program.id !== "errand.operation" || data === undefined) return undefined;
  const { action, filter } = JSON.parse(data);
  const { done, skipped } = JSON.parse(result ?? "{}");
  const outcome = done !== undefined && `It ${action === "retry" ? "retried" : "cancelled"} ${plural(done, "task")}`;
  return { title: `Bulk ${action}`, filter, outcome: outcome && [outcome, skipped > 0 && `, and ${count(skipped)} refused`] };
}
