import { useSignal } from "@preact/signals";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { t } from "../i18n/index.ts";
import { access, client, connect } from "../state/access.ts";
import { LiveSession } from "../state/live-session.ts";
import { sessionId } from "../state/route.ts";
import { Sidebar } from "./sidebar.tsx";
import { SignIn } from "./sign-in.tsx";
import { Workspace } from "./workspace.tsx";

export function App() {
  switch (access.value) {
    case "connecting":
      return null;
    case "signed-out":
      return <SignIn />;
    case "granted":
      return <Console />;
    case "unreachable":
      return (
        <main class="gate">
          <p role="alert">{t("app.unreachable")}</p>
          <button type="button" onClick={connect}>
            {t("app.retry")}
          </button>
        </main>
      );
  }
}

function Console() {
  const id = sessionId.value;
  const erasures = useSignal(0);
  const drawerOpen = useSignal(false);
  const live = useMemo(() => new LiveSession(client.session(id)), [id, erasures.value]);
  useLayoutEffect(() => {
    document.title = `${id} · task-agent`;
    drawerOpen.value = false;
    return live.watch(() => erasures.value++);
  }, [live]);
  return (
    <div class="console">
      <Sidebar live={live} open={drawerOpen} />
      <Workspace key={`${id} ${erasures.value}`} live={live} onMenu={() => (drawerOpen.value = true)} />
    </div>
  );
}
