// Cancelling and retrying a task.

import { post } from "./api.js";
import { confirm } from "./confirm.js";
import { h } from "./dom.js";
import { button, field, notify } from "./parts.js";
import { canWrite } from "./session.js";

export const hasEnded = (task) => ["succeeded", "failed", "cancelled"].includes(task.state);

const fellShort = ({ state, mode, succeeded, total }) => state !== "succeeded" || (mode !== "race" && succeeded < total);

const canRetry = (task) => hasEnded(task) && (task.state !== "succeeded" || (task.fan_out !== undefined && fellShort(task.fan_out)));

function askToCancel(task, changed) {
  confirm({
    title: "Cancel this task?",
    text: "It ends at once, and a running handler is told by its next beat. You can retry it later.",
    action: "Cancel task",
    danger: true,
    async act() {
      const { state } = await post(`tasks/${task.task_id}/cancel`);
      notify(state === "cancelled" ? "The task was cancelled." : `The task had already ${state}.`);
      await changed();
    },
  });
}

function askToRetry(task, changed) {
  const kept = task.fan_out ? "Members that succeeded keep their results." : "Its checkpoint, if it has one, is kept.";
  const version = h("input", { name: "program_version", placeholder: "unchanged", spellcheck: "false" });
  confirm({
    title: "Retry this task?",
    text: `It starts a new run with a full set of attempts. ${kept}`,
    fields: [
      field("Program version", version),
      h("label.check", h("input", { type: "checkbox", name: "fresh" }), "Start fresh and keep nothing from this run"),
    ],
    action: "Retry task",
    async act({ program_version, fresh }) {
      const retry = { run_id: task.run_id, program_version: program_version.trim() || undefined, fresh: Boolean(fresh) };
      await post(`tasks/${task.task_id}/retry`, retry);
      notify("A new run has started.");
      await changed();
    },
  });
}

/** Returns the buttons that the task's state and the caller's role allow. */
export function taskActions(task, changed) {
  return canWrite() && h("div.actions.end",
    !hasEnded(task) && button("Cancel", () => askToCancel(task, changed)),
    canRetry(task) && button("Retry", () => askToRetry(task, changed), ".primary"));
}
