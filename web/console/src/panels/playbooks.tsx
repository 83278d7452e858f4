import { useSignal } from "@preact/signals";
import type { Playbook, Schemas } from "@task-agent/client";
import { useEffect } from "preact/hooks";
import { count, percent, t } from "../i18n/index.ts";
import { client } from "../state/access.ts";
import type { LiveSession } from "../state/live-session.ts";
import { useReading } from "../state/reading.ts";
import { ErrorText } from "../ui/action.tsx";
import { StatusBadge, Tag } from "../ui/badge.tsx";
import { Fold } from "../ui/fold.tsx";
import { PlaybookReview } from "./playbook-review.tsx";

const pageSize = 50;
const pollMs = 5000;
const statuses = ["draft", "validating", "shadow", "canary", "active", "retired"] as const;

/** The registry, which all sessions share. It is read again when this session has news, and now and then for the others. */
export function Playbooks({ live }: { live: LiveSession }) {
  const request = useSignal("");
  const status = useSignal<Playbook["status"]>();
  /** Where each page after the first starts, up to the one that is shown. */
  const starts = useSignal<string[]>([]);
  const query = { q: request.value.trim(), status: status.value, after: starts.value.at(-1), limit: pageSize };
  const { value, error, refresh } = useReading(
    async () => [await client.playbooks.list(query), await client.playbooks.stats()] as const,
    [JSON.stringify(query), live.activity.board.value?.last_seq],
  );
  useEffect(() => {
    const timer = setInterval(() => document.hidden || refresh(), pollMs);
    return () => clearInterval(timer);
  }, []);
  const [page, stats] = value ?? [];
  const next = page?.next;
  return (
    <>
      {stats && <Figures stats={stats} />}
      <div class="row" onChange={() => (starts.value = [])}>
        <input
          type="search"
          aria-label={t("playbook.search")}
          placeholder={t("playbook.search")}
          onChange={(event) => (request.value = event.currentTarget.value)}
        />
        <select
          aria-label={t("playbook.status")}
          onChange={(event) => (status.value = statuses.find((each) => each === event.currentTarget.value))}
        >
          <option value="">{t("playbook.anyStatus")}</option>
          {statuses.map((each) => (
            <option key={each} value={each}>
              {t(`lifecycle.${each}`)}
            </option>
          ))}
        </select>
      </div>
      <ErrorText error={error} />
      {page?.playbooks.length === 0 && (
        <p class="empty">{t(query.q || query.status ? "playbook.noMatch" : "playbook.empty")}</p>
      )}
      {page?.playbooks.map((playbook) => (
        <Fold key={playbook.name} class="playbook card" summary={<Heading playbook={playbook} />}>
          <PlaybookReview playbook={playbook} onChanged={refresh} />
        </Fold>
      ))}
      {(next || query.after) && (
        <div class="row">
          <button type="button" disabled={!query.after} onClick={() => (starts.value = starts.value.slice(0, -1))}>
            {t("playbook.previous")}
          </button>
          <span class="grow" />
          <button
            type="button"
            disabled={!next || next === query.after}
            onClick={() => (starts.value = [...starts.value, next ?? ""])}
          >
            {t("playbook.next")}
          </button>
        </div>
      )}
    </>
  );
}

function Figures({ stats }: { stats: Schemas["PlaybookStats"] }) {
  const hits = t("playbook.hits", { hits: count(stats.reuse + stats.hybrid), requests: count(stats.requests) });
  return (
    <div class="figures">
      <Figure label={t("playbook.hitRate")} value={stats.requests ? percent(stats.hit_rate) : "–"} note={hits} />
      <Figure
        label={t("playbook.tokensSaved")}
        value={stats.plans ? count(stats.tokens_saved) : "–"}
        note={t(stats.plans ? "playbook.estimate" : "playbook.noEstimate")}
      />
    </div>
  );
}

function Figure({ label, value, note }: { label: string; value: string; note: string }) {
  return (
    <figure class="card">
      <figcaption class="muted small">{label}</figcaption>
      <b>{value}</b>
      <p class="muted small">{note}</p>
    </figure>
  );
}

function Heading({ playbook }: { playbook: Playbook }) {
  const { name, description, kind, status, version, versions } = playbook;
  const awaitsReview = versions.some((each) => each.version !== version && each.status === "draft");
  return (
    <>
      <div class="grow">
        <h3>{name}</h3>
        <p class="muted small">{description}</p>
      </div>
      {kind !== "workflow" && <Tag>{t(`kind.${kind}`)}</Tag>}
      {awaitsReview && <Tag>{t("playbook.newDraft")}</Tag>}
      <StatusBadge group="lifecycle" status={status} />
    </>
  );
}
