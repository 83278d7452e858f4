import { type Signal, useSignal } from "@preact/signals";
import { type Listing, pause } from "@task-agent/client";
import { useEffect, useRef } from "preact/hooks";
import { t, when } from "../i18n/index.ts";
import { client, info, signOut } from "../state/access.ts";
import type { LiveSession } from "../state/live-session.ts";
import { openSession, sessionHref, sessionIdPattern } from "../state/route.ts";
import { whileVisible } from "../state/visibility.ts";
import { ErrorText, submitting } from "../ui/action.tsx";
import { Icon, IconButton } from "../ui/icon.tsx";
import { PreferenceButtons } from "./preferences.tsx";

const pageSize = 30;

/** On a narrow screen it is a drawer, shown while `open`. */
export function Sidebar({ live, open }: { live: LiveSession; open: Signal<boolean> }) {
  const wanted = useSignal("");
  const first = useRef<HTMLButtonElement>(null);
  const close = () => (open.value = false);
  useEffect(() => {
    if (open.value) first.current?.focus();
  }, [open.value]);
  function openWanted() {
    openSession(wanted.value);
    wanted.value = "";
  }
  return (
    <>
      <nav
        class="sidebar"
        data-open={open.value}
        aria-label={t("sessions.title")}
        onKeyDown={(event) => event.key === "Escape" && close()}
      >
        <div class="brand">
          <img src="assets/icon.svg" alt="" width={26} height={26} />
          task-agent
        </div>
        <button ref={first} type="button" onClick={() => openSession()}>
          <Icon name="plus" />
          {t("sessions.new")}
        </button>
        <form onSubmit={submitting(openWanted)}>
          <input
            required
            pattern={sessionIdPattern}
            title="A-Z a-z 0-9 . _ : @ -"
            aria-label={t("sessions.open")}
            placeholder={t("sessions.open")}
            value={wanted.value}
            onInput={(event) => (wanted.value = event.currentTarget.value)}
          />
        </form>
        <SessionList live={live} />
        <footer class="row">
          <PreferenceButtons />
          {info.value?.auth && <IconButton name="leave" label={t("signIn.out")} onClick={signOut} />}
        </footer>
      </nav>
      {open.value && <button type="button" class="scrim" aria-label={t("sessions.close")} onClick={close} />}
    </>
  );
}

async function listSessions(pages: number): Promise<Listing[]> {
  const listed = new Map<string, Listing>();
  let before: number | undefined;
  for (let page = 0; page < pages; page++) {
    const found = await client.sessions({ before, limit: pageSize });
    for (const listing of found) listed.set(listing.session_id, listing);
    if (found.length < pageSize) break;
    before = found.at(-1)?.updated_at;
  }
  return [...listed.values()];
}

function SessionList({ live }: { live: LiveSession }) {
  const listings = useSignal<Listing[]>([]);
  const error = useSignal<string>();
  const pages = useSignal(1);
  const current = live.api.id;
  const exists = live.conversation.frames.value.length > 0;
  useEffect(
    () =>
      whileVisible(async (signal) => {
        while (!signal.aborted) {
          try {
            const found = await listSessions(pages.value);
            if (!signal.aborted) listings.value = found;
            error.value = undefined;
          } catch (fault) {
            error.value = (fault as Error).message;
          }
          await pause(5000, signal);
        }
      }),
    [pages.value, current, exists],
  );
  const listed = listings.value.some((listing) => listing.session_id === current);
  const shown = listed ? listings.value : [{ session_id: current, updated_at: 0 }, ...listings.value];
  return (
    <div class="sessions">
      <h2>{t("sessions.title")}</h2>
      {shown.map(({ session_id: id, updated_at }) => (
        <a key={id} href={sessionHref(id)} title={id} aria-current={id === current ? "page" : undefined}>
          <span class="clipped grow">{id}</span>
          <span class="muted small">{updated_at ? when(updated_at) : !exists && t("sessions.unsaved")}</span>
        </a>
      ))}
      {listings.value.length >= pages.value * pageSize && (
        <button type="button" class="quiet" onClick={() => pages.value++}>
          {t("sessions.more")}
        </button>
      )}
      <ErrorText error={error.value} />
    </div>
  );
}
