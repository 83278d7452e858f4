import { useSignal } from "@preact/signals";
import type { Board, Intent } from "@task-agent/client";
import { useMemo } from "preact/hooks";
import { t } from "../i18n/index.ts";
import type { LiveSession } from "../state/live-session.ts";
import { ErrorText, useAction } from "../ui/action.tsx";
import { StatusBadge, Tag } from "../ui/badge.tsx";
import { Fold } from "../ui/fold.tsx";
import { PlanFacts } from "./plan-facts.tsx";
import { PlanGraph, StageCard } from "./plan-graph.tsx";
import { inReadingOrder, isWorkable, layOut, stageName } from "./plan-layout.ts";
import { PlanParts } from "./plan-parts.tsx";
import { StageDetail } from "./stage-detail.tsx";

export function Plan({ live }: { live: LiveSession }) {
  const board = live.activity.board.value;
  if (!board) return null;
  if (board.intents.length === 0) return <p class="empty">{t("plan.empty")}</p>;
  return (
    <>
      {inReadingOrder(board.intents).map((intent, index) => (
        <Fold
          key={intent.intent_id}
          class={`intent card ${intent.parent_intent_id ? "child" : ""}`}
          data-intent={intent.status}
          prominent={index === 0 || intent.status === "active"}
          summary={<Heading intent={intent} />}
        >
          <IntentPlan intent={intent} board={board} live={live} />
        </Fold>
      ))}
    </>
  );
}

interface IntentProps {
  intent: Intent;
  board: Board;
  live: LiveSession;
}

function Heading({ intent }: { intent: Intent }) {
  return (
    <>
      <h3>{intent.summary}</h3>
      {intent.parent_intent_id && <Tag>{t("plan.child")}</Tag>}
      {intent.cleanup && <Tag>{t("plan.cleanup")}</Tag>}
      <StatusBadge status={intent.status} />
    </>
  );
}

/** Where an intent came from, if not straight from a request. */
function origins({ intent_id, parent_task_id, playbook }: Intent, { intents, tasks }: Board): string[] {
  const replaced = intents.find((other) => other.superseded_by === intent_id);
  const parent = tasks.find((task) => task.task_id === parent_task_id);
  const tryId = tasks.find((task) => task.intent_id === intent_id && task.stage.phase === "cancel")?.stage.settles;
  const triedIn = tasks.find((task) => task.task_id === tryId)?.intent_id;
  const undone = intents.find((other) => other.intent_id === triedIn);
  return [
    replaced && t("plan.replaces", { summary: replaced.summary }),
    parent && t("plan.expands", { stage: stageName(parent) }),
    undone && t("plan.undoes", { summary: undone.summary }),
    playbook?.route && t("plan.playbook", { name: playbook.name, route: t(`route.${playbook.route}`) }),
  ].flatMap((origin) => origin ?? []);
}

function IntentPlan({ intent, board, live }: IntentProps) {
  const tasks = useMemo(() => board.tasks.filter((task) => task.intent_id === intent.intent_id), [board, intent]);
  const layout = useMemo(() => layOut(tasks), [tasks]);
  const chosen = useSignal<string>();
  const all = [...layout.current, ...layout.retired];
  const selected = all.find((node) => node.task.task_id === chosen.value) ?? layout.current.find(isWorkable);
  const selection = { selected, onSelect: (taskId: string) => (chosen.value = taskId) };
  const counted = layout.current.filter((node) => intent.status === "superseded" || node.state !== "superseded");
  const done = counted.filter((node) => node.state === "completed").length;
  return (
    <div class="intent-body" data-chosen={!!chosen.value}>
      <p class="facts muted small">
        {counted.length > 0 && <span>{t("plan.progress", { done, total: counted.length })}</span>}
        {intent.revisions > 0 && <span>{t("plan.revisions", { count: intent.revisions })}</span>}
        {origins(intent, board).map((origin) => (
          <span key={origin}>{origin}</span>
        ))}
      </p>
      <PlanGraph layout={layout} {...selection} />
      {intent.plan_open && intent.status === "active" && <p class="planning small">{t("plan.open")}</p>}
      {selected && (
        <StageDetail
          key={selected.task.task_id}
          node={selected}
          all={all}
          live={live}
          onTouched={() => selection.onSelect(selected.task.task_id)}
          onReported={() => (chosen.value = undefined)}
        />
      )}
      {layout.retired.length > 0 && (
        <div class="retired">
          <h4>{t("plan.retired")}</h4>
          {layout.retired.map((node) => (
            <StageCard key={node.task.task_id} node={node} {...selection} />
          ))}
        </div>
      )}
      {intent.plan && <PlanParts plan={intent.plan} tasks={tasks} />}
      <PlanFacts intent={intent} board={board} />
      {isLesson(intent) && <Learn intent={intent} live={live} />}
    </div>
  );
}

function isLesson({ status, parent_intent_id, cleanup, playbook }: Intent): boolean {
  return status === "completed" && !parent_intent_id && !cleanup && playbook?.route !== "reuse";
}

function Learn({ intent, live }: Omit<IntentProps, "board">) {
  const name = useSignal<string>();
  const { run, pending, error } = useAction();
  const learn = () => run(async () => (name.value = (await live.api.learn(intent.intent_id)).name));
  return (
    <div class="small">
      {name.value ? (
        <p class="muted" role="status">
          {t("plan.learned", { name: name.value })}
        </p>
      ) : (
        <button type="button" disabled={pending} onClick={learn}>
          {t("plan.learn")}
        </button>
      )}
      <ErrorText error={error} />
    </div>
  );
}
