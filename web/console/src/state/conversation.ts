import { batch, computed, signal } from "@preact/signals";
import type { ChatFrame, Cursor, DeltaFrame, Session, StoredFrame } from "@task-agent/client";

const pageSize = 50;

/** The loaded end of a session's chat, and the messages that are still being written. */
export class Conversation {
  /** Consecutive stored frames, up to the newest. */
  readonly frames = signal<StoredFrame[]>([]);
  readonly drafts = signal<DeltaFrame[]>([]);
  readonly loaded = signal(false);
  readonly connected = signal(true);
  readonly hasEarlier = computed(() => (this.frames.value[0]?.seq ?? 1) > 1);
  readonly #session: Session;
  #cursor?: Cursor;
  #arrived: ChatFrame[] = [];

  constructor(session: Session) {
    this.#session = session;
  }

  /** Loads the newest frames, the first time, and then follows the chat until `signal` aborts. */
  async follow(signal: AbortSignal, onStored: () => void): Promise<void> {
    if (!this.#cursor) {
      const tail = await this.#session.tail("messages", pageSize, { signal });
      this.#cursor = { after: tail.next, epoch: tail.epoch };
      batch(() => {
        this.frames.value = tail.entries;
        this.loaded.value = true;
      });
    }
    this.#show();
    this.drafts.value = [];
    const onConnection = (connected: boolean) => {
      this.connected.value = connected;
    };
    for await (const frame of this.#session.chat({ ...this.#cursor, signal, onConnection })) {
      // One render for each painted frame, however fast tokens or a replay arrive.
      if (this.#arrived.push(frame) === 1) requestAnimationFrame(() => this.#show());
      if (!("seq" in frame)) continue;
      this.#cursor = { after: frame.seq, epoch: frame.epoch };
      onStored();
    }
  }

  async loadEarlier(): Promise<void> {
    const before = this.frames.value[0]?.seq;
    const page = await this.#session.tail("messages", pageSize, { before, epoch: this.#cursor?.epoch });
    if (this.frames.value[0]?.seq === before) this.frames.value = [...page.entries, ...this.frames.value];
  }

  #show(): void {
    const drafts = new Map(this.drafts.value.map((draft) => [draft.message_id, draft]));
    const stored: StoredFrame[] = [];
    for (const frame of this.#arrived.splice(0)) {
      if (frame.type === "delta") {
        drafts.set(frame.message_id, { ...frame, text: (drafts.get(frame.message_id)?.text ?? "") + frame.text });
      }
      if (frame.type === "abort") drafts.delete(frame.message_id);
      if (frame.type === "message") drafts.delete(frame.message.message_id);
      if ("seq" in frame) stored.push(frame);
    }
    batch(() => {
      this.drafts.value = [...drafts.values()];
      if (stored.length > 0) this.frames.value = [...this.frames.value, ...stored];
    });
  }
}
