import type { Schemas, Task } from "@task-agent/client";
import type { ComponentChildren } from "preact";
import { named, percent, type TextKey, t } from "../i18n/index.ts";
import { Tag } from "../ui/badge.tsx";
import { callText, type Field, Fields } from "../ui/fields.tsx";
import { Fold } from "../ui/fold.tsx";
import { stageName } from "./plan-layout.ts";

const scoredParts = ["goal", "context", "choice", "checkpoint", "correction"] as const;

/** What a plan says beside its stages: its five parts, and the decisions and reviews that it has had. */
export function PlanParts({ plan, tasks }: { plan: Schemas["Plan"]; tasks: Task[] }) {
  const name = (keyOrId = "", among = tasks) => {
    const task = among.findLast(({ stage, task_id }) => stage.key === keyOrId || task_id === keyOrId);
    return task ? stageName(task) : keyOrId;
  };
  const { known, missing, constraints } = plan.context;
  const context = [
    ...(constraints ?? []).map(({ ref, text, hard }) => (
      <li key={ref}>
        <q>{text}</q> <Tag>{t(hard ? "part.hard" : "part.soft")}</Tag>
      </li>
    )),
    ...(known?.length || missing?.length
      ? [
          <Entry
            key="facts"
            fields={[
              ["part.known", known?.join("\n")],
              ["part.missing", missing?.join("\n")],
            ]}
          />,
        ]
      : []),
  ];
  const heading = (
    <>
      <h4>{t("part.title")}</h4>
      <span class="muted small">{t("part.version", { version: plan.version })}</span>
    </>
  );
  return (
    <Fold class="section" summary={heading}>
      <Part title="part.goal">
        {plan.goal.success_criteria?.map((text) => (
          <li key={text}>{text}</li>
        ))}
      </Part>
      <Part title="part.context">{context}</Part>
      <Part title="part.choice">
        {plan.choices?.map(({ key, path, evidence, alternatives }) => (
          <Entry
            key={key}
            // An alternative that was switched to has the same key, but the choice is not about it.
            title={name(
              key,
              tasks.filter((task) => !alternatives?.some(({ goal }) => goal === task.goal)),
            )}
            fields={[
              ["part.path", path],
              ["part.evidence", evidence?.join("\n")],
              ["part.alternatives", alternatives?.map((step) => [step.goal, callText(step)].join(" ")).join("\n")],
            ]}
          />
        ))}
      </Part>
      <Part title="part.checkpoint">
        {plan.checkpoints?.map((checkpoint, index) => (
          <Entry key={index} title={name(checkpoint.key)} fields={checkpointFields(checkpoint)} />
        ))}
      </Part>
      <Part title="part.correction">
        {plan.corrections?.map(({ key, strategy, question }) => (
          <Entry
            key={key}
            title={name(key)}
            fields={[
              ["part.onFailure", named("strategy", strategy)],
              ["reason.question", question],
            ]}
          />
        ))}
      </Part>
      <Part title="part.decisions">
        {plan.decisions?.map(({ task_id, strategy, level, diagnosis }, index) => (
          <Entry
            key={index}
            title={name(task_id)}
            fields={[
              ["part.strategy", named("strategy", strategy)],
              ["part.level", level && named("level", level)],
              ["part.cause", diagnosis && [named("cause", diagnosis.cause), diagnosis.reason].join("\n").trim()],
              ["part.rootCause", name(diagnosis?.root_cause)],
              ["part.rollback", name(diagnosis?.rollback)],
              ["part.replanFrom", name(diagnosis?.replan_from)],
            ]}
          />
        ))}
      </Part>
      <Part title="part.deadPaths">
        {plan.failed_paths
          ?.filter(({ dead }) => dead)
          .map(({ task_id, goal }) => (
            <li key={task_id}>{goal}</li>
          ))}
      </Part>
      <Part title="part.reviews">
        {plan.reviews?.map((review, index) => (
          <Review key={index} review={review} />
        ))}
      </Part>
    </Fold>
  );
}

function checkpointFields({ holds, schema, verify }: Schemas["Checkpoint"]): Field[] {
  return [
    ["part.holds", holds?.join("\n")],
    ["part.schema", schema != null && JSON.stringify(schema)],
    ["part.verify", verify],
  ];
}

function Part({ title, children }: { title: TextKey; children?: ComponentChildren[] }) {
  if (!children?.length) return null;
  return (
    <section class="part" aria-label={t(title)}>
      <h5>{t(title)}</h5>
      <ul>{children}</ul>
    </section>
  );
}

function Entry({ title, fields }: { title?: string; fields: Field[] }) {
  return (
    <li>
      {title}
      <Fields of={fields} />
    </li>
  );
}

function Review({ review }: { review: Schemas["Review"] }) {
  return (
    <li>
      {t("part.scored", { version: review.version, score: percent(review.mean) })}
      <div class="scores small muted">
        {scoredParts.map((part) => (
          <label key={part}>
            {t(`part.${part}`)}
            <meter value={review[part] ?? 0} low={0.4} high={0.7} optimum={1} title={percent(review[part] ?? 0)} />
          </label>
        ))}
      </div>
      <Fields of={[["part.issues", review.issues?.join("\n")]]} />
    </li>
  );
}
