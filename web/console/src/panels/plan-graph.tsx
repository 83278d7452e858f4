import { named, t } from "../i18n/index.ts";
import { StatusBadge, Tag } from "../ui/badge.tsx";
import type { PlanLayout, StageNode } from "./plan-layout.ts";

const cardHeight = 60;
const rowPitch = 84;
const narrowestColumn = 150;

interface Selection {
  selected?: StageNode;
  onSelect: (taskId: string) => void;
}

export function PlanGraph({ layout, ...selection }: { layout: PlanLayout } & Selection) {
  if (layout.rows === 0) return null;
  const height = (layout.rows - 1) * rowPitch + cardHeight;
  return (
    <div class="graph-scroller">
      <div class="graph" style={{ height: `${height}px`, minWidth: `${layout.columns * narrowestColumn}px` }}>
        <svg viewBox={`0 0 1 ${height}`} preserveAspectRatio="none" aria-hidden="true">
          {layout.current.flatMap((node) =>
            node.follows
              .filter((parent) => !parent.replacedBy)
              .map((parent) => (
                <path
                  key={parent.task.task_id + node.task.task_id}
                  d={edge(parent, node)}
                  data-done={parent.state === "completed"}
                />
              )),
          )}
        </svg>
        {layout.current.map((node) => (
          <div
            key={node.task.task_id}
            class="graph-slot"
            style={{
              top: `${node.row * rowPitch}px`,
              left: `${(node.x - node.width / 2) * 100}%`,
              width: `${node.width * 100}%`,
              height: `${cardHeight}px`,
            }}
          >
            <StageCard node={node} {...selection} />
          </div>
        ))}
      </div>
    </div>
  );
}

function edge(from: StageNode, to: StageNode): string {
  const top = from.row * rowPitch + cardHeight;
  const bottom = to.row * rowPitch;
  return `M${from.x} ${top}C${from.x} ${bottom} ${to.x} ${top} ${to.x} ${bottom}`;
}

export function StageCard({ node, selected, onSelect }: { node: StageNode } & Selection) {
  const { task, state } = node;
  return (
    <button
      type="button"
      class="stage"
      data-status={state}
      aria-pressed={node === selected}
      title={task.goal}
      onClick={() => onSelect(task.task_id)}
    >
      <span class="stage-head">
        <span class="muted clipped">
          {t("stage.number", { index: task.stage_index })}
          {task.worker && ` · ${task.worker}`}
          {task.stage.risk === "high" && ` · ${t("stage.highRisk")}`}
        </span>
        <StatusBadge status={state} />
      </span>
      <span class="stage-line">
        {task.stage.phase && <Tag>{named("settlement", task.stage.phase)}</Tag>}
        {task.child_intent_id && <Tag>{t("plan.child")}</Tag>}
        <span class="stage-goal clipped">{task.stage_label ?? task.goal}</span>
      </span>
    </button>
  );
}
