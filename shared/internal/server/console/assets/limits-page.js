// The limits, and the busy keys of each.

import { h } from "./dom.js";
import { count, duration, moment, when } from "./format.js";
import { list, orTrouble, readPage } from "./list.js";
import { badge, card, crumbs, empty, facts, gauge, heading, link, name, table } from "./parts.js";
import { matchText, resumeButton } from "./pause.js";
import { excerpt } from "./payload.js";
import { SLOW_MS } from "./visit.js";

const KEYS_SUMMED = 100;

const isValue = (_, parentKey) => parentKey === "values";

function rule({ concurrency, rate }) {
  const parts = [concurrency && `${count(concurrency)} at a time`, rate && `${count(rate.count)} in ${duration(rate.per_ms)}`];
  return parts.filter(Boolean).join(", ") || null;
}

const pointers = ({ per }) => per?.map((pointer, i) => [i > 0 && ", ", h("code", name(pointer))]);

async function busyKeys(visit, limit) {
  const path = `limits/${limit.name}/keys`;
  const { items, next } = await visit.load(path, () => readPage(path, {}, { size: KEYS_SUMMED, keepText: isValue }), { everyMS: SLOW_MS });
  const sum = (field) => items.reduce((total, key) => total + key[field], 0);
  const shown = (n) => `${count(n)}${next === null ? "" : "+"}`;
  return { keys: shown(items.length), running: shown(sum("running")), waiting: shown(sum("waiting")) };
}

async function limitTable(visit, limits) {
  const rows = await Promise.all(limits.map(async (limit) => ({ ...limit, busy: await busyKeys(visit, limit).catch(() => undefined) })));
  const columns = [
    ["Limit", (limit) => [link(`limits/${limit.name}`, {}, name(limit.name)), limit.paused && [" ", badge("paused")]], "name"],
    ["Applies to", (limit) => matchText(limit.match), "wide"],
    ["Allows", rule, "name"],
    ["For each", pointers, "name"],
    ["Busy keys", ({ busy }) => busy?.keys, "number"],
    ["Running", ({ busy }) => busy?.running, "number"],
    ["Waiting", ({ busy }) => busy?.waiting, "number"],
  ];
  return table(columns, rows, (limit) => limit.name);
}

export async function limitsPage(visit) {
  const { items } = await visit.read("limits");
  const hint = ["Protect an API or give each tenant a fair share with ", h("code", "errand limit"), ", or stop work with "];
  const none = empty("No limits", [hint, h("code", "errand pause"), "."]);
  return [heading("Limits"), card({}, items.length > 0 ? await limitTable(visit, items) : none)];
}

function keyTable(limit, keys) {
  const longest = Math.max(...keys.map((key) => key.waiting));
  const columns = [
    ...(limit.per?.map((pointer, i) => [pointer, (key) => excerpt(key.values[i]), "name"]) ?? [["Key", () => "all that match", "name"]]),
    ["Running", (key) => [count(key.running), limit.concurrency && ` of ${count(limit.concurrency)}`], "number"],
    ["Waiting", (key) => gauge(key.waiting, longest, "wait"), "wide"],
    ["Oldest wait", (key) => key.waiting > 0 && duration(key.oldest_wait_ms), "number"],
    keys.some((key) => key.held_until) && ["A handler's hold ends", (key) => key.held_until && when(key.held_until), "number"],
  ];
  return table(columns, keys, (key) => key.values?.join());
}

export async function limitPage(visit) {
  const limit = await visit.read(`limits/${visit.id}`);
  const none = empty("No busy keys", "A key is listed while tasks run or wait under it.");
  const options = { keepText: isValue, labels: ["Previous", "Next"], draw: (keys) => keyTable(limit, keys), none };
  const details = facts([
    ["Applies to", matchText(limit.match)],
    ["Allows", rule(limit)],
    ["For each", pointers(limit)],
    ["Project", limit.project],
    ["Changed", moment(limit.updated_at)],
  ]);
  return [
    crumbs(link("limits", {}, "Limits")),
    heading(limit.name, limit.paused && [badge("paused"), h("div.actions.end", resumeButton(visit, limit, ".primary"))]),
    h(
      "div.columns",
      card({ title: "Busy keys" }, await orTrouble(visit, list(visit, `limits/${visit.id}/keys`, {}, options))),
      card({ title: "Details" }, details),
    ),
  ];
}
