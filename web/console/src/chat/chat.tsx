import { useSignal } from "@preact/signals";
import type { StoredFrame } from "@task-agent/client";
import { useMemo, useRef } from "preact/hooks";
import { t } from "../i18n/index.ts";
import type { LiveSession } from "../state/live-session.ts";
import { ErrorText, useAction } from "../ui/action.tsx";
import { IconButton } from "../ui/icon.tsx";
import { LoadEarlier } from "../ui/load-earlier.tsx";
import { Composer } from "./composer.tsx";
import { DraftMessage, StoredMessage } from "./message.tsx";

const blockSize = 50;

export function Chat({ live }: { live: LiveSession }) {
  const scroller = useRef<HTMLDivElement>(null);
  const awayFromEnd = useSignal(false);
  // The scroller is a reversed column: its origin is the bottom, so new text stays in view and older pages move nothing.
  const toEnd = () => scroller.current?.scrollTo({ top: 0 });
  return (
    <section class="chat" aria-label={t("chat.title")}>
      <div
        class="scroller"
        ref={scroller}
        onScroll={(event) => (awayFromEnd.value = event.currentTarget.scrollTop < -300)}
      >
        <div class="transcript">
          <LoadEarlier log={live.conversation} nearing=".scroller" />
          <History live={live} />
          <Drafts live={live} />
        </div>
      </div>
      <div class="chat-foot">
        {awayFromEnd.value && <IconButton name="arrowDown" class="to-end" label={t("chat.latest")} onClick={toEnd} />}
        <Composer live={live} onSent={toEnd} />
      </div>
    </section>
  );
}

function History({ live }: { live: LiveSession }) {
  const { frames, loaded } = live.conversation;
  if (!loaded.value) return null;
  const blocks = Map.groupBy(frames.value, (frame) => Math.floor(frame.seq / blockSize));
  return (
    <>
      {blocks.size === 0 && <Welcome live={live} />}
      <div role="log">
        {Array.from(blocks, ([key, block]) => (
          <Block key={key} frames={block} live={live} />
        ))}
      </div>
    </>
  );
}

/** Stored frames never change, so a block is drawn again only when it grows. The browser skips those out of view. */
function Block({ frames, live }: { frames: StoredFrame[]; live: LiveSession }) {
  return useMemo(
    () => (
      <div class="block">
        {frames.map((frame) => (
          <StoredMessage key={frame.seq} frame={frame} live={live} />
        ))}
      </div>
    ),
    [frames.length, live],
  );
}

function Drafts({ live }: { live: LiveSession }) {
  return (
    <>
      {live.conversation.drafts.value.map((draft) => (
        <DraftMessage key={draft.message_id} draft={draft} />
      ))}
    </>
  );
}

function Welcome({ live }: { live: LiveSession }) {
  const { run, pending, error } = useAction(live.activity.refresh);
  return (
    <div class="welcome">
      <img src="assets/icon.svg" alt="" width={44} height={44} />
      <h2>{t("chat.emptyTitle")}</h2>
      <p class="muted">{t("chat.emptyHelp")}</p>
      {[t("chat.example.1"), t("chat.example.2")].map((example) => (
        <button key={example} type="button" disabled={pending} onClick={() => run(() => live.api.say(example))}>
          {example}
        </button>
      ))}
      <ErrorText error={error} />
    </div>
  );
}
