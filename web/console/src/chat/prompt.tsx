import { useComputed, useSignal } from "@preact/signals";
import type { Message, MessageFrame } from "@task-agent/client";
import { t } from "../i18n/index.ts";
import type { LiveSession } from "../state/live-session.ts";
import { ErrorText, submitting, useAction } from "../ui/action.tsx";

export function asksUser(message: Message): boolean {
  return !!message.task_id && (message.payload.reason === "question" || message.payload.reason === "approval");
}

/** A task can ask several times. Only its latest request can be settled. */
function isOpen(message: Message, { activity, conversation }: LiveSession): boolean {
  if (!activity.board.value?.tasks.some((task) => task.task_id === message.task_id && task.waiting)) return false;
  const latest = conversation.frames.value.findLast(
    (frame) => frame.type === "message" && frame.message.task_id === message.task_id && asksUser(frame.message),
  );
  return latest?.type === "message" && latest.message.message_id === message.message_id;
}

/** The controls that settle a question or an approval, inside the message that asks. */
export function Prompt({ frame: { message, seq }, live }: { frame: MessageFrame; live: LiveSession }) {
  const open = useComputed(() => isOpen(message, live));
  const boardHasIt = useComputed(() => (live.activity.board.value?.last_seq ?? 0) >= seq);
  const sent = useSignal(false);
  const answer = useSignal("");
  const { run, pending, error } = useAction(live.activity.refresh);
  const { action, args, reason } = message.payload;
  const { message_id } = message;
  const taskId = message.task_id ?? "";
  const settle = (request: () => Promise<void>) =>
    run(async () => {
      await request();
      sent.value = true;
    });

  const controls =
    reason === "approval" ? (
      <div class="row">
        <button
          type="button"
          class="primary"
          disabled={pending}
          onClick={() => settle(() => live.api.approve(taskId, true, message_id))}
        >
          {t("chat.approve")}
        </button>
        <button
          type="button"
          disabled={pending}
          onClick={() => settle(() => live.api.approve(taskId, false, message_id))}
        >
          {t("chat.decline")}
        </button>
      </div>
    ) : (
      <form class="row" onSubmit={submitting(() => settle(() => live.api.answer(taskId, answer.value, message_id)))}>
        <input
          aria-label={t("chat.yourAnswer")}
          placeholder={t("chat.yourAnswer")}
          value={answer}
          onInput={(event) => (answer.value = event.currentTarget.value)}
        />
        <button type="submit" class="primary" disabled={pending || !answer.value.trim()}>
          {t("chat.answer")}
        </button>
      </form>
    );
  return (
    <div class="prompt">
      {action && <pre>{`${action} ${JSON.stringify(args ?? {}, null, 2)}`}</pre>}
      {open.value && !sent.value ? controls : <p class="muted small">{boardHasIt.value && t("chat.settled")}</p>}
      <ErrorText error={error} />
    </div>
  );
}
