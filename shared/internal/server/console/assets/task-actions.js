// What an operator can do to one task: cancel, retry, signal and undo.

import { actionButton } from "./action.js";
import { get, Problem, post } from "./api.js";
import { h } from "./dom.js";
import { program } from "./format.js";
import { field, name, textField } from "./parts.js";
import { canWrite } from "./session.js";
import { hasEnded } from "./task-list.js";

const path = (task) => `tasks/${task.task_id}`;

const alreadyEnded = ({ state }) => (state === "cancelled" ? "The task had already been cancelled." : `The task had already ${state}.`);

/** Returns an action's moot. It reads the task, and gives it to reason unless it is in another run by now. */
const unlessChanged = (task, reason, otherRun) => async () => {
  const now = await get(path(task));
  return otherRun && now.run_id !== task.run_id ? `${otherRun}, and is now ${now.state}.` : reason(now);
};

const whenEnded = (now) => hasEnded(now) && alreadyEnded(now);

const cancel = (task) => ({
  title: "Cancel this task?",
  text: [
    "It ends at once, and a running handler is told by its next beat.",
    task.step_count > 0 && " Its children are cancelled, and any undos that it registered run.",
  ],
  confirm: "Cancel task",
  danger: true,
  moot: unlessChanged(task, whenEnded),
  async act() {
    const ended = await post(`${path(task)}/cancel`);
    return ended.state === "cancelled" ? "The task was cancelled." : alreadyEnded(ended);
  },
});

/** Returns the programs that a task names: its own and, if that differs, its members'. */
const programsOf = ({ program: own, fan_out }) => (fan_out && fan_out.program.id !== own.id ? [own, fan_out.program] : [own]);

function whatIsKept(task, fromStep) {
  if (task.needs_fresh_retry) return "It starts from the beginning with new effect keys, so work that was done is done again.";
  if (fromStep) return ["The step ", h("code", name(fromStep)), " and all later ones run again, with new effect keys."];
  if (task.step_count > 0) return "It keeps its steps, and goes on from where it failed.";
  return task.fan_out ? "Members that succeeded keep their results." : "Its checkpoint, if it has one, is kept.";
}

export function retry(task, fromStep) {
  const programs = programsOf(task);
  const choice = h("label.check", h("input", { type: "checkbox", name: "fresh" }), "Start fresh and keep nothing from this run");
  return {
    title: fromStep ? "Retry from this step?" : "Retry this task?",
    text: ["It starts a new run with a full set of attempts. ", whatIsKept(task, fromStep)],
    fields: [
      programs.map(({ id, version }, i) => textField(`Version of ${id}`, `version${i}`, { placeholder: version })),
      !task.needs_fresh_retry && !fromStep && choice,
    ],
    confirm: "Retry task",
    moot: unlessChanged(task, () => false, "The task had already been retried"),
    async act(values) {
      const given = programs.map(({ id }, i) => [id, values[`version${i}`].trim()]).filter(([, version]) => version);
      const versions = given.length > 0 ? Object.fromEntries(given) : undefined;
      const fresh = Boolean(task.needs_fresh_retry || values.fresh);
      const retried = await post(`${path(task)}/retry`, { run_id: task.run_id, versions, fresh, from_step: fromStep });
      return `A new run has started, with ${programsOf(retried).map(program).join(" and ")}.`;
    },
  };
}

function signal(task, awaited) {
  const data = h("textarea.mono", { name: "data", rows: 4, placeholder: "null", spellcheck: false });
  return {
    title: "Send a signal?",
    text: "A step that waits for this name takes it. If none does, it is kept until one does.",
    fields: [textField("Name", "signal", { required: true, defaultValue: awaited }), field("Data, as JSON", data)],
    confirm: "Send signal",
    moot: unlessChanged(task, whenEnded),
    async act(values, key) {
      const text = values.data.trim() || "null";
      try {
        JSON.parse(text);
      } catch (error) {
        throw new Problem(`The data is not JSON: ${error.message}`, 400, "invalid_input");
      }
      // The data is sent as it was typed, since parsing would round large numbers.
      await post(`${path(task)}/signals`, `{"name":${JSON.stringify(values.signal.trim())},"data":${text}}`, key);
      return "The signal was stored.";
    },
  };
}

const undo = (task) => ({
  title: "Run this task's undos?",
  text: "They run one at a time, newest first. After that the task can only be retried from the beginning.",
  confirm: "Run undos",
  danger: true,
  moot: unlessChanged(task, (now) => now.undo !== "held" && "The undos had already been started.", "The task had been retried"),
  async act() {
    await post(`${path(task)}/undo`);
    return "The undos have started.";
  },
});

/** Returns the buttons that the task's state and the caller's role allow. awaited is the name of a signal that it waits for. */
export function taskActions(visit, task, awaited) {
  if (!canWrite()) return null;
  const waits = task.wait_reason === "signal";
  return h(
    "div.actions.end",
    !hasEnded(task) && actionButton(visit, "Cancel", cancel(task)),
    !hasEnded(task) && task.step_count > 0 && actionButton(visit, "Signal", signal(task, awaited), waits ? ".primary" : ""),
    task.undo === "held" && actionButton(visit, "Undo", undo(task)),
    (task.can_retry || task.needs_fresh_retry) && actionButton(visit, task.can_retry ? "Retry" : "Retry fresh", retry(task), ".primary"),
  );
}
