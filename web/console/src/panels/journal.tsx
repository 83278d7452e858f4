import { useSignal } from "@preact/signals";
import type { JournalEvent } from "@task-agent/client";
import { useMemo } from "preact/hooks";
import { clock, t } from "../i18n/index.ts";
import type { LiveSession } from "../state/live-session.ts";
import { LoadEarlier } from "../ui/load-earlier.tsx";

/** Bulky records that exist for recovery and replay. */
const internalTypes = new Set(["input", "state.changed"]);

export function Journal({ live }: { live: LiveSession }) {
  const filter = useSignal("");
  const internal = useSignal(false);
  const sought = filter.value.trim().toLowerCase();
  const events = live.activity.journal.value
    .filter((event) => internal.value || !internalTypes.has(event.event_type))
    .filter((event) => !sought || `${event.event_type} ${JSON.stringify(event.payload)}`.toLowerCase().includes(sought))
    .reverse();
  return (
    <>
      <div class="row">
        <input
          type="search"
          aria-label={t("journal.filter")}
          placeholder={t("journal.filter")}
          onInput={(event) => (filter.value = event.currentTarget.value)}
        />
        <label class="check small">
          <input type="checkbox" onChange={(event) => (internal.value = event.currentTarget.checked)} />
          {t("journal.internal")}
        </label>
      </div>
      {events.length === 0 ? (
        <p class="empty">{t("journal.empty")}</p>
      ) : (
        <div class="journal card">
          {events.map((event) => (
            <Entry key={event.seq} event={event} />
          ))}
        </div>
      )}
      <LoadEarlier log={live.activity} />
    </>
  );
}

function Entry({ event }: { event: JournalEvent }) {
  const open = useSignal(false);
  const preview = useMemo(() => gist(event.payload).slice(0, 120), [event]);
  return (
    <details onToggle={(toggle) => (open.value = toggle.currentTarget.open)}>
      <summary>
        <span class="muted seq">{event.seq}</span>
        <time class="muted">{clock(event.created_at)}</time>
        <b data-family={event.event_type.split(".")[0]}>{event.event_type}</b>
        <span class="muted clipped">{preview}</span>
      </summary>
      {open.value && <pre>{JSON.stringify(event, null, 2)}</pre>}
    </details>
  );
}

/** A payload's words, without the ids and numbers that would fill the line. */
function gist(value: unknown): string {
  if (typeof value === "string") return value;
  if (!value || typeof value !== "object") return "";
  return Object.entries(value)
    .filter(([name]) => !/_id$|^(key|schema_version|superseded_by)$/.test(name))
    .map(([, part]) => gist(part))
    .filter(Boolean)
    .join(" · ");
}
