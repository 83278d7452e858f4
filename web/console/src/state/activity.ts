import { computed, signal } from "@preact/signals";
import { type Board, type Cursor, type JournalEvent, pause, type Session } from "@task-agent/client";

const pageSize = 400;
const retained = 2000;

/**
 * A session's board and the loaded end of its journal. It polls, woken early by chat and by the operator's own
 * actions, because a second stream would use up a browser's connections to the host at three windows.
 */
export class Activity {
  readonly board = signal<Board>();
  /** Consecutive journal events, up to the newest. */
  readonly journal = signal<JournalEvent[]>([]);
  readonly hasEarlier = computed(() => (this.journal.value[0]?.seq ?? 1) > 1);
  readonly phase = computed(() => this.board.value?.processing.phase ?? "idle");
  /** Whether there is anything to stop. */
  readonly busy = computed(
    () => this.phase.value !== "idle" || !!this.board.value?.intents.some((intent) => intent.status === "active"),
  );
  readonly #session: Session;
  #cursor?: Required<Cursor>;
  #rest = new AbortController();

  constructor(session: Session) {
    this.#session = session;
  }

  /** Looks for news now. */
  readonly refresh = (): void => this.#rest.abort();

  async follow(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", this.refresh);
    while (!signal.aborted) {
      this.#rest = new AbortController();
      await this.#catchUp(signal);
      await pause(50);
      await pause(this.busy.value ? 300 : 2000, this.#rest.signal);
    }
  }

  async loadEarlier(): Promise<void> {
    const before = this.journal.value[0]?.seq;
    const page = await this.#session.tail("journal", pageSize, { before, epoch: this.#cursor?.epoch });
    if (this.journal.value[0]?.seq === before) this.journal.value = [...page.entries, ...this.journal.value];
  }

  async #catchUp(signal: AbortSignal): Promise<void> {
    const news = this.#cursor && (await this.#session.page("journal", { ...this.#cursor, limit: pageSize, signal }));
    if (news?.entries.length === 0) return;
    const board = await this.#session.board({ signal });
    this.board.value = board;
    const continues = news && news.last - news.next <= retained;
    // The tail ends where the board does, so that the next poll notices whatever came after it.
    const page = continues
      ? news
      : await this.#session.tail("journal", pageSize, { before: board.journal_seq + 1, signal });
    this.#cursor = { after: page.next, epoch: page.epoch };
    const known = continues ? this.journal.value : [];
    this.journal.value = [...known, ...page.entries].slice(-Math.max(retained, known.length));
    if (page.next < page.last) this.refresh();
  }
}
