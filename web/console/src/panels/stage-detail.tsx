import { useSignal } from "@preact/signals";
import type { Task } from "@task-agent/client";
import { t } from "../i18n/index.ts";
import type { LiveSession } from "../state/live-session.ts";
import { ErrorText, useAction } from "../ui/action.tsx";
import { callText, type Field, Fields } from "../ui/fields.tsx";
import { Icon } from "../ui/icon.tsx";
import { isWorkable, stageName as name, type StageNode } from "./plan-layout.ts";

interface ControlProps {
  live: LiveSession;
  /** Called when the operator starts on this stage, so that the selection does not move away by itself. */
  onTouched: () => void;
  onReported: () => void;
}

export function StageDetail({ node, all, ...controls }: { node: StageNode; all: StageNode[] } & ControlProps) {
  const { task } = node;
  const tasks = controls.live.activity.board.value?.tasks ?? [];
  const names = (some: Task[]) => some.map(name).join("\n");
  const replaced = all.filter((other) => other.replacedBy === task);
  const facts: Field[] = [
    ["stage.after", names(node.follows.map((parent) => parent.task))],
    ["stage.replaces", names(replaced.map((other) => other.task))],
    ["stage.settles", names(tasks.filter((other) => other.task_id === task.stage.settles))],
    ["stage.settledBy", names(tasks.filter((other) => other.stage.settles === task.task_id))],
    ["stage.replacedBy", node.replacedBy && name(node.replacedBy)],
    ["stage.context", task.context_summary],
    ["stage.constraints", task.constraints.join("\n")],
    ["stage.criteria", task.completion_criteria.join("\n")],
    ["stage.action", callText(task.stage)],
    ["stage.checkpoint", checkpointText(task.stage.checkpoint)],
    ["stage.attempt", task.attempt > 1 && String(task.attempt)],
    ["stage.question", task.question],
    ["stage.result", task.feedback_text !== task.question && task.feedback_text],
    ["stage.output", task.output != null && JSON.stringify(task.output, null, 2)],
  ];
  return (
    <div class="stage-detail">
      <h4>{name(task)}</h4>
      <Fields of={facts} />
      {isWorkable(node) && <AgentControls task={task} {...controls} />}
    </div>
  );
}

function checkpointText(checkpoint: unknown): string | undefined {
  return typeof checkpoint === "string" ? checkpoint : JSON.stringify(checkpoint ?? undefined);
}

const outcomes = [
  { outcome: "success", icon: "check", status: "completed" },
  { outcome: "failed", icon: "cross", status: "failed" },
  { outcome: "blocked", icon: "pause", status: "blocked" },
] as const;

function AgentControls({ task, live, onTouched, onReported }: { task: Task } & ControlProps) {
  const note = useSignal("");
  const { run, pending, error } = useAction(live.activity.refresh);
  const report = (outcome: (typeof outcomes)[number]["outcome"]) =>
    run(async () => {
      const feedback_text = note.value.trim() || t(`agent.default.${outcome}`);
      await live.api.feedback(task.task_id, { outcome, feedback_text });
      note.value = "";
      onReported();
    });
  function takeOver() {
    onTouched();
    void run(() => live.api.takeOver(task.task_id));
  }
  return (
    <fieldset class="agent" disabled={pending}>
      <legend>{t("agent.title")}</legend>
      {task.worker ? (
        <div class="row">
          <p class="muted grow">{t("agent.held", { worker: task.worker })}</p>
          <button type="button" onClick={takeOver}>
            {t("agent.takeOver")}
          </button>
        </div>
      ) : (
        <>
          <input
            aria-label={t("agent.note")}
            placeholder={t("agent.note")}
            value={note}
            onFocus={onTouched}
            onInput={(event) => (note.value = event.currentTarget.value)}
          />
          <div class="row">
            {outcomes.map(({ outcome, icon, status }) => (
              // The second click of a double click would land on the next stage's button.
              <button
                key={outcome}
                type="button"
                class="grow"
                data-status={status}
                onClick={(event) => event.detail < 2 && report(outcome)}
              >
                <Icon name={icon} />
                {t(`agent.${outcome}`)}
              </button>
            ))}
          </div>
        </>
      )}
      <ErrorText error={error} />
    </fieldset>
  );
}
