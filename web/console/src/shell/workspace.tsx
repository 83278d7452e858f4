import { signal, useSignal } from "@preact/signals";
import { Chat } from "../chat/chat.tsx";
import { t } from "../i18n/index.ts";
import { panels } from "../panels/index.ts";
import { info } from "../state/access.ts";
import type { LiveSession } from "../state/live-session.ts";
import { openSession } from "../state/route.ts";
import { ErrorText, useAction } from "../ui/action.tsx";
import { IconButton } from "../ui/icon.tsx";

const narrowScreen = matchMedia("(max-width: 800px)");
const narrow = signal(narrowScreen.matches);
narrowScreen.addEventListener("change", () => (narrow.value = narrowScreen.matches));

const chatTab = { id: "chat", title: "chat.title" } as const;

/** The chat with the panels beside it. On a narrow screen the chat becomes one of the tabs. */
export function Workspace({ live, onMenu }: { live: LiveSession; onMenu: () => void }) {
  const chosen = useSignal<string>(chatTab.id);
  const panel = panels.find(({ id }) => id === chosen.value) ?? panels[0];
  const tabs = narrow.value ? [chatTab, ...panels] : panels;
  const selected = narrow.value ? chosen.value : panel.id;

  function onKeyDown(event: KeyboardEvent) {
    const at = tabs.findIndex(({ id }) => id === selected);
    const target = { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 }[event.key];
    const tab = target === undefined ? undefined : tabs.at(target);
    if (!tab) return;
    chosen.value = tab.id;
    document.getElementById(`tab-${tab.id}`)?.focus();
  }

  return (
    <main class="workspace" data-view={selected}>
      <Notices live={live} />
      <Header live={live} onMenu={onMenu} />
      <Chat live={live} />
      <div class="tabs" role="tablist" aria-label={t("app.views")} onKeyDown={onKeyDown}>
        {tabs.map(({ id, title }) => (
          <button
            key={id}
            id={`tab-${id}`}
            type="button"
            role="tab"
            aria-selected={id === selected}
            tabIndex={id === selected ? 0 : -1}
            onClick={() => (chosen.value = id)}
          >
            {t(title)}
          </button>
        ))}
      </div>
      <div key={panel.id} class="panel" role="tabpanel" aria-labelledby={`tab-${panel.id}`}>
        <panel.View live={live} />
      </div>
    </main>
  );
}

function Notices({ live }: { live: LiveSession }) {
  const trouble = live.conversation.connected.value ? live.fault.value : t("app.reconnecting");
  return (
    <div class="notices" role="status">
      {info.value?.offline && (
        <p class="notice">
          {t("app.offline")} <code>TASK_AGENT_MODEL_API_KEY</code>
        </p>
      )}
      {trouble && <p class="notice trouble">{trouble}</p>}
    </div>
  );
}

function Header({ live, onMenu }: { live: LiveSession; onMenu: () => void }) {
  const { run, error } = useAction();
  const { id } = live.api;
  const { phase, busy } = live.activity;
  const state = phase.value === "idle" && busy.value ? "working" : phase.value;
  const erase = () =>
    confirm(t("sessions.confirmDelete", { id })) && run(() => live.api.delete().then(() => openSession()));
  return (
    <header class="session-head">
      <IconButton name="menu" class="menu" label={t("sessions.title")} onClick={onMenu} />
      <h1 class="clipped">{id}</h1>
      <span class="badge phase" data-status={{ idle: "queued", interrupted: "blocked" }[state as string] ?? "running"}>
        {t(`phase.${state}`)}
      </span>
      <span class="grow" />
      <ErrorText error={error} />
      <IconButton name="trash" label={t("sessions.delete")} onClick={erase} />
    </header>
  );
}
