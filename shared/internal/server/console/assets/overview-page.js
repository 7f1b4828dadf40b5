// Queues with their backlog and, for an admin, what has failed lately.

import { get } from "./api.js";
import { h, slot } from "./dom.js";
import { count, duration } from "./format.js";
import { live } from "./live.js";
import { cardWith, empty, heading, href, table } from "./parts.js";
import { otherScopes } from "./scope.js";
import { grant } from "./session.js";
import { failedTasks } from "./tasks-page.js";

const FAILED_SHOWN = 8;

function queueTable(queues) {
  if (queues.length === 0) {
    return empty("No queues yet", ["A queue appears with its first task. Submit one with ", h("code", "errand submit FILE"), "."]);
  }
  const longest = Math.max(1, ...queues.map((queue) => queue.backlog));
  const bar = (queue) => h("div.track", h("div.busy", { style: { width: `${(100 * queue.backlog) / longest}%` } }));
  return table([
    ["Queue", (queue) => h("strong", queue.queue), "name"],
    ["Backlog", (queue) => h("div.gauge", h("span", count(queue.backlog)), bar(queue)), "rest"],
    ["Delayed", (queue) => count(queue.delayed), "number"],
    ["In flight", (queue) => count(queue.in_flight), "number"],
    ["Dead letters", (queue) => h(queue.dead_letters > 0 ? "strong.error" : "span", count(queue.dead_letters)), "number"],
    ["Heartbeat window", (queue) => (queue.heartbeat_window_ms > 0 ? duration(queue.heartbeat_window_ms) : "untracked"), "number"],
  ], queues);
}

export async function overviewPage({ signal }) {
  const queues = slot(queueTable);
  async function refresh() {
    queues.show((await get("queues")).items);
    return true;
  }
  const [failed] = await Promise.all([grant.role === "admin" && failedTasks(FAILED_SHOWN), live(signal, refresh)]);
  return [
    heading("Overview"),
    grant.role !== "worker" && otherScopes("tasks"),
    cardWith("Queues", h("span.muted", "Approximate counts of messages"), queues.element),
    failed && cardWith("Failed tasks", h("a", { href: href("failed") }, "See all"), failed),
  ];
}
