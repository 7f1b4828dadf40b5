// What the failures of a period have in common: groups by program and error, each leading to its tasks.

import { bulkRetryButton, operationsCard } from "./bulk.js";
import { h } from "./dom.js";
import { filterForm, periodControl, periodOf, subjectOf } from "./filters.js";
import { when } from "./format.js";
import { list, orTrouble } from "./list.js";
import { card, empty, gauge, heading, idLink, link, name, table, textField } from "./parts.js";
import { knownScopes, maySearch, scopeFields, scopeOf } from "./scope.js";
import { canWrite } from "./session.js";

/** Lists the failure groups of a period, largest first. subject holds filters by scope, queue and program. */
export function failureGroups(visit, subject, period, size) {
  const { since, until } = period.bounds();
  const scope = ({ example }) => (maySearch(subject) || !example ? {} : scopeOf(example));
  const tasksOf = ({ group, ...rest }) => ({ ...scope(rest), ...subject, state: "failed", group, ended_since: since, ended_until: until });
  const error = (group) =>
    group.group ? link("tasks", tasksOf(group), h("span.mono", name(group.pattern || group.code))) : "Other errors, too many to group";
  function draw(groups) {
    const largest = Math.max(...groups.map((group) => group.count));
    const columns = [
      ["Error", error, "wide"],
      ["Program", (group) => name(group.program), "name"],
      ["Still failed", (group) => gauge(group.count, largest, "bad"), "name"],
      ["First", (group) => when(group.first_seen), "number"],
      ["Last", (group) => when(group.last_seen), "number"],
      ["Example", ({ example }) => example && idLink("tasks", example.task_id)],
      canWrite() && maySearch(subject) && ["Action", (group) => group.group && bulkRetryButton(visit, "Retry…", tasksOf(group), ".quiet")],
    ];
    return table(columns, groups, ({ group }) => group);
  }
  const none = empty("No failed tasks", `No task that failed in ${period.text} is still failed. This can be up to two minutes behind.`);
  return list(visit, "failures", subject, {
    size,
    sliding: period.bounds,
    everyMS: period.everyMS,
    labels: ["Larger", "Smaller"],
    draw,
    none,
  });
}

export async function failuresPage(visit) {
  const { query } = visit;
  const period = periodOf(query, "24h");
  const subject = subjectOf(query);
  const [scopes, groups, operations] = await Promise.all([
    knownScopes(visit),
    orTrouble(visit, failureGroups(visit, subject, period)),
    operationsCard(visit, subject),
  ]);
  const controls = [
    link("tasks", { ...subject, state: "failed" }, "All failed tasks"),
    link("tasks", { ...subject, failed_members: true }, "Succeeded with failed members"),
  ];
  return [
    heading("Failures", h("span.muted", period.text), h("div.end", periodControl(visit, period))),
    filterForm(visit, [
      scopeFields(query, scopes),
      textField("Queue", "queue", { defaultValue: query.queue, placeholder: "any" }),
      textField("Program", "program", { defaultValue: query.program, placeholder: "any" }),
    ]),
    card({ title: "Groups, largest first", controls }, groups),
    operations,
  ];
}
