import { useSignal } from "@preact/signals";
import type { Board, Intent } from "@task-agent/client";
import { useMemo } from "preact/hooks";
import { t } from "../i18n/index.js";
import type { LiveSession } from "../state/live-session.js";
import { StatusBadge } from "../ui/badge.js";
import { PlanGraph, StageCard } from "./plan-graph.js";
import { isWorkable, layOut } from "./plan-layout.js";
import { StageDetail } from "./stage-detail.js";

export function Plan({ live }: { live: LiveSession }) {
  const board = live.activity.board.value;
  if (!board) return null;
  if (board.intents.length === 0) return <p class="empty">{t("plan.empty")}</p>;
  const isLive = (intent: Intent) => Number(intent.status === "active");
  const intents = board.intents.toReversed().sort((a, b) => isLive(b) - isLive(a));
  return (
    <>
      {intents.map((intent, index) => (
        <IntentCard
          key={intent.intent_id}
          intent={intent}
          board={board}
          live={live}
          prominent={index === 0 || !!isLive(intent)}
        />
      ))}
    </>
  );
}

interface IntentProps {
  intent: Intent;
  board: Board;
  live: LiveSession;
}

/** Open while it is prominent, until the reader chooses. A closed one draws no graph. */
function IntentCard({ prominent, ...props }: IntentProps & { prominent: boolean }) {
  const { summary, status } = props.intent;
  const choice = useSignal<boolean>();
  const open = choice.value ?? prominent;
  return (
    <details
      class="intent card"
      data-intent={status}
      open={open}
      onToggle={({ currentTarget }) => {
        if (currentTarget.open !== open) choice.value = currentTarget.open;
      }}
    >
      <summary>
        <h3>{summary}</h3>
        <StatusBadge status={status} />
      </summary>
      {open && <IntentPlan {...props} />}
    </details>
  );
}

function IntentPlan({ intent, board, live }: IntentProps) {
  const layout = useMemo(
    () => layOut(board.tasks.filter((task) => task.intent_id === intent.intent_id)),
    [board, intent],
  );
  const chosen = useSignal<string>();
  const all = [...layout.current, ...layout.retired];
  const selected = all.find((node) => node.task.task_id === chosen.value) ?? layout.current.find(isWorkable);
  const selection = { selected, onSelect: (taskId: string) => (chosen.value = taskId) };
  const replaced = board.intents.find((other) => other.superseded_by === intent.intent_id);
  const counted = layout.current.filter((node) => intent.status === "superseded" || node.state !== "superseded");
  const done = counted.filter((node) => node.state === "completed").length;
  return (
    <div class="intent-body">
      <p class="facts muted small">
        {counted.length > 0 && <span>{t("plan.progress", { done, total: counted.length })}</span>}
        {intent.revisions > 0 && <span>{t("plan.revisions", { count: intent.revisions })}</span>}
        {replaced && <span>{t("plan.replaces", { summary: replaced.summary })}</span>}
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
    </div>
  );
}
