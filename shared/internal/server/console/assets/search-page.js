// Finds tasks and pipelines by whatever a list shows of them: an id or its start, a key, or a state id.

import { get, unlessMissing } from "./api.js";
import { h } from "./dom.js";
import { timestamp, when } from "./format.js";
import { readPage } from "./list.js";
import { card, empty, heading, href, link, name } from "./parts.js";
import { pipelineTable } from "./pipelines-page.js";
import { knownScopes, scopeName, scopeOf } from "./scope.js";
import { grant } from "./session.js";
import { taskTable } from "./task-list.js";

const WHOLE_ID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/;
const ID_PREFIX = /^[0-9a-f]{4}[0-9a-f-]{0,31}$/;
const FOUND_SHOWN = 10;
// What the service can look up only within one scope is looked for in this many.
const SCOPES_SEARCHED = 8;

async function findByID(id) {
  const [task, pipeline] = await Promise.all([unlessMissing(get(`tasks/${id}`)), unlessMissing(get(`pipelines/${id}`))]);
  return (task && `tasks/${id}`) ?? (pipeline && `pipelines/${id}`);
}

/** Reads the first page of a list in each of the scopes. Text that is not valid as that filter matches nothing. */
async function look(path, filter, scopes, size = FOUND_SHOWN) {
  const invalid = (error) => (error.code === "invalid_input" ? { items: [], next: null } : Promise.reject(error));
  const pages = await Promise.all(scopes.map((scope) => readPage(path, { ...scope, ...filter }, { size }).catch(invalid)));
  return { path, filter, items: pages.flatMap(({ items }) => items), more: pages.some(({ next }) => next !== null) };
}

/** Looks in all scopes at once. The service cannot without statistics, and then it looks in the given ones. */
const lookEverywhere = (path, filter, scopes) =>
  look(path, filter, [scopeOf(grant)]).catch((error) => (error.passing ? Promise.reject(error) : look(path, filter, scopes)));

async function pipelinesByPrefix(prefix, scopes) {
  const found = await look("pipelines", {}, scopes, 1000);
  return { ...found, items: found.items.filter(({ pipeline_id }) => pipeline_id.startsWith(prefix)) };
}

async function search(text, scopes) {
  const [id] = text.toLowerCase().match(WHOLE_ID) ?? [];
  const only = id && (await findByID(id));
  if (only) return { only, results: [] };
  const prefix = ID_PREFIX.test(text.toLowerCase()) && text.toLowerCase();
  const kinds = [
    ["Tasks whose id starts so", prefix && lookEverywhere("tasks", { id_prefix: prefix }, scopes)],
    ["Tasks with this correlation key", lookEverywhere("tasks", { correlation_key: text }, scopes)],
    ["Tasks with this idempotency key", look("tasks", { idempotency_key: text }, scopes)],
    ["Pipelines with this state id", lookEverywhere("pipelines", { pipeline_state_id: text }, scopes)],
    ["Pipelines whose id starts so", prefix && pipelinesByPrefix(prefix, scopes)],
  ].filter(([, looking]) => looking);
  const results = await Promise.all(kinds.map(async ([title, looking]) => ({ title, ...(await looking) })));
  const paths = new Set(results.flatMap(({ path, items }) => items.map((item) => `${path}/${item.task_id ?? item.pipeline_id}`)));
  return { only: paths.size === 1 && !results.some(({ more }) => more) && [...paths][0], results, at: timestamp(Date.now()) };
}

function resultCard({ title, path, filter, items, more }) {
  if (items.length === 0 && !more) return null;
  const controls = more && path === "tasks" && link("tasks", filter, "Look further");
  const draw = path === "tasks" ? taskTable : pipelineTable;
  return card({ title, controls }, items.length > 0 ? draw(items, { withScope: true }) : empty("None among the latest"));
}

export async function searchPage(visit) {
  const { text = "", tenant_id, namespace } = visit.query;
  const others = (await knownScopes(visit)).filter((scope) => scope.tenant_id !== tenant_id || scope.namespace !== namespace);
  const known = tenant_id && namespace ? [{ tenant_id, namespace }, ...others] : others;
  const scopes = known.slice(0, SCOPES_SEARCHED);
  const { only, results, at } = await visit.load("search", () => search(text, scopes), { everyMS: 60_000, version: scopes.length });
  if (only) {
    location.replace(href(only));
    return null;
  }
  const cards = results.map(resultCard).filter(Boolean);
  const hint = "Search takes an id or its first digits, a whole correlation or idempotency key, or a pipeline's state id.";
  const searched = scopes.map((scope, i) => [i > 0 && ", ", scopeName(scope)]);
  return [
    heading("Search", h("span.muted", name(text), " · searched ", when(at))),
    cards.length > 0 ? cards : card({}, empty("Nothing was found", hint)),
    known.length > scopes.length &&
      h(
        "p.muted",
        "Idempotency keys and the short ids of pipelines were looked for only in ",
        searched,
        ". Search from another scope's page to look there.",
      ),
  ];
}
