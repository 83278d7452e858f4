import { useSignal } from "@preact/signals";
import { newId } from "@task-agent/client";
import { useEffect, useRef } from "preact/hooks";
import { t } from "../i18n/index.ts";
import type { LiveSession } from "../state/live-session.ts";
import { ErrorText, submitting, useAction } from "../ui/action.tsx";
import { Icon } from "../ui/icon.tsx";

/** Safari ends a composition before the keydown of the Enter that ends it, and marks that key only by its code. */
const inputMethodKeyCode = 229;

export function Composer({ live, onSent }: { live: LiveSession; onSent: () => void }) {
  const storageKey = `task-agent.draft.${live.api.id}`;
  const text = useSignal(sessionStorage.getItem(storageKey) ?? "");
  const field = useRef<HTMLTextAreaElement>(null);
  const unconfirmed = useRef<{ text: string; windowId: string } | null>(null);
  const sending = useAction(live.activity.refresh);
  const stopping = useAction(live.activity.refresh);

  // An effect would run a frame later, and a reload could come first.
  function setText(value: string) {
    text.value = value;
    if (value) sessionStorage.setItem(storageKey, value);
    else sessionStorage.removeItem(storageKey);
  }

  useEffect(() => {
    if (matchMedia("(pointer: fine)").matches) field.current?.focus();
  }, []);

  // The text stays in the field until the service has it. Sending it again reuses the window id, since an attempt
  // that seemed to fail may have been stored.
  const send = () =>
    sending.run(async () => {
      const said = text.value;
      if (!said.trim()) return;
      if (unconfirmed.current?.text !== said) unconfirmed.current = { text: said, windowId: newId("window") };
      await live.api.say(said.trim(), { windowId: unconfirmed.current.windowId });
      unconfirmed.current = null;
      if (text.value.startsWith(said)) setText(text.value.slice(said.length));
      onSent();
    });

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === inputMethodKeyCode) return;
    event.preventDefault();
    void send();
  }

  function stop() {
    void stopping.run(() => live.api.cancel());
    field.current?.focus();
  }

  return (
    <form class="composer" onSubmit={submitting(send)}>
      <ErrorText error={sending.error ?? stopping.error} />
      <div class="composer-box">
        <textarea
          ref={field}
          rows={1}
          aria-label={t("chat.message")}
          placeholder={t("chat.placeholder")}
          value={text.value}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
        {live.activity.busy.value && (
          <button type="button" onClick={stop}>
            <Icon name="stop" />
            {t("chat.stop")}
          </button>
        )}
        <button
          type="submit"
          class="primary square"
          aria-label={t("chat.send")}
          disabled={sending.pending || !text.value.trim()}
        >
          <Icon name="arrowUp" />
        </button>
      </div>
      <p class="keys muted small">{t("chat.keys")}</p>
    </form>
  );
}
