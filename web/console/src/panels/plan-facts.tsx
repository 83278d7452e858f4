import type { Board, Intent } from "@task-agent/client";
import { named, t } from "../i18n/index.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { Fold } from "../ui/fold.tsx";

/** What an intent takes to be true, where each fact came from, and how far it is trusted. */
export function PlanFacts({ intent, board }: { intent: Intent; board: Board }) {
  const facts = board.facts?.filter((fact) => fact.intent_id === intent.intent_id) ?? [];
  if (facts.length === 0) return null;
  const keys = new Map(board.facts?.map((fact) => [fact.fact_id, fact.key]));
  const doubted = facts.filter(({ trust }) => trust !== "verified" && trust !== "available").length;
  const heading = (
    <>
      <h4>{t("fact.title", { count: facts.length })}</h4>
      {doubted > 0 && <span class="doubted small">{t("fact.doubted", { count: doubted })}</span>}
    </>
  );
  return (
    <Fold class="section" summary={heading}>
      <ul class="fact-list">
        {facts.map(({ fact_id, key, text, source, trust, from }) => (
          <li key={fact_id}>
            <div class="grow">
              <p>{text}</p>
              <p class="facts muted small">
                <code>{key}</code>
                <span>{named("source", source)}</span>
                {from && <span>{t("fact.from", { keys: from.map((id) => keys.get(id) ?? id).join(", ") })}</span>}
              </p>
            </div>
            <StatusBadge group="trust" status={trust} />
          </li>
        ))}
      </ul>
    </Fold>
  );
}
