import { useSignal } from "@preact/signals";
import { TaskAgentError } from "@task-agent/client";
import { t } from "../i18n/index.ts";
import { signIn } from "../state/access.ts";
import { ErrorText, submitting, useAction } from "../ui/action.tsx";
import { PreferenceButtons } from "./preferences.tsx";

export function SignIn() {
  const key = useSignal("");
  const remember = useSignal(false);
  const { run, pending, error } = useAction();
  const submit = () =>
    run(() =>
      signIn(key.value.trim(), remember.value).catch((fault) => {
        const refused = fault instanceof TaskAgentError && [401, 403].includes(fault.status);
        throw refused ? new Error(t("signIn.refused")) : fault;
      }),
    );
  return (
    <main class="gate">
      <form class="card" onSubmit={submitting(submit)}>
        <img src="assets/icon.svg" alt="" width={40} height={40} />
        <h1>task-agent</h1>
        <p class="muted">
          {t("signIn.help")} <code>TASK_AGENT_API_KEY</code>
        </p>
        <input
          type="password"
          required
          autocomplete="current-password"
          aria-label={t("signIn.key")}
          placeholder={t("signIn.key")}
          onInput={(event) => (key.value = event.currentTarget.value)}
        />
        <label class="check">
          <input type="checkbox" onChange={(event) => (remember.value = event.currentTarget.checked)} />
          {t("signIn.remember")}
        </label>
        <ErrorText error={error} />
        <button type="submit" class="primary" disabled={pending}>
          {t("signIn.title")}
        </button>
      </form>
      <div class="row">
        <PreferenceButtons />
      </div>
    </main>
  );
}
