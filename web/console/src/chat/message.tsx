import type { DeltaFrame, Message, StoredFrame } from "@task-agent/client";
import { named, when } from "../i18n/index.ts";
import type { LiveSession } from "../state/live-session.ts";
import { Icon } from "../ui/icon.tsx";
import { Markdown } from "./markdown.tsx";
import { asksUser, Prompt } from "./prompt.tsx";

export function StoredMessage({ frame, live }: { frame: StoredFrame; live: LiveSession }) {
  if (frame.type === "user") {
    const { speaker, text } = frame.event.payload;
    return (
      <article class="message user" data-seq={frame.seq}>
        {speaker && speaker !== "user" && <header>{speaker}</header>}
        {text}
      </article>
    );
  }
  const { message } = frame;
  const { reason, status, outcome } = message.payload;
  return (
    <article class={`message ${message.kind}`} data-seq={frame.seq} data-reason={reason} data-outcome={outcome}>
      {message.kind === "stage_result" && <StageMark done={status === "completed"} />}
      {message.kind === "blocker" && <BlockerHeader message={message} />}
      <Markdown text={message.text} />
      {asksUser(message) && <Prompt frame={frame} live={live} />}
    </article>
  );
}

function StageMark({ done }: { done: boolean }) {
  return (
    <span class="mark" data-status={done ? "completed" : "queued"}>
      <Icon name={done ? "check" : "handoff"} />
    </span>
  );
}

function BlockerHeader({ message }: { message: Message }) {
  return (
    <header>
      {named("reason", message.payload.reason ?? "warning")}
      <time>{when(message.created_at)}</time>
    </header>
  );
}

/** Hidden from screen readers, which announce the stored message once instead of every token. */
export function DraftMessage({ draft }: { draft: DeltaFrame }) {
  return (
    <article class={`message streaming ${draft.kind}`} aria-hidden="true">
      <Markdown text={draft.text} />
    </article>
  );
}
