// Cancelling and retrying a task.

import { post } from "./api.js";
import { confirm } from "./confirm.js";
import { h } from "./dom.js";
import { program } from "./format.js";
import { button, field, notify } from "./parts.js";
import { canWrite } from "./session.js";

export const hasEnded = (task) => ["succeeded", "failed", "cancelled"].includes(task.state);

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

/** Returns the programs that a task names: its own and, if that differs, its members'. */
const programsOf = ({ program: own, fan_out }) => (fan_out && fan_out.program.id !== own.id ? [own, fan_out.program] : [own]);

function askToRetry(task, changed) {
  const kept = task.fan_out ? "Members that succeeded keep their results." : "Its checkpoint, if it has one, is kept.";
  const programs = programsOf(task);
  const versionField = ({ id, version }, i) =>
    field(`Version of ${id}`, h("input", { name: `version${i}`, placeholder: version, spellcheck: "false" }));
  confirm({
    title: "Retry this task?",
    text: task.final
      ? "Its handler failed it for good, so it starts fresh, with a new effect key, and keeps nothing from this run."
      : `It starts a new run with a full set of attempts. ${kept}`,
    fields: [
      programs.map(versionField),
      !task.final && h("label.check", h("input", { type: "checkbox", name: "fresh" }), "Start fresh and keep nothing from this run"),
    ],
    action: "Retry task",
    async act(values) {
      const given = programs.map(({ id }, i) => [id, values[`version${i}`].trim()]).filter(([, version]) => version);
      const versions = given.length > 0 ? Object.fromEntries(given) : undefined;
      const retried = await post(`tasks/${task.task_id}/retry`, { run_id: task.run_id, versions, fresh: Boolean(task.final || values.fresh) });
      notify(`A new run has started, with ${programsOf(retried).map(program).join(" and ")}.`);
      await changed();
    },
  });
}

/** Returns the buttons that the task's state and the caller's role allow. */
export function taskActions(task, changed) {
  return canWrite() && h("div.actions.end",
    !hasEnded(task) && button("Cancel", () => askToCancel(task, changed)),
    (task.can_retry || task.final) && button(task.final ? "Retry fresh" : "Retry", () => askToRetry(task, changed), ".primary"));
}
