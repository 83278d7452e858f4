import { type Http, newId, segment } from "./http.ts";
import { type Cursor, followChat, followLog, type StreamOptions } from "./stream.ts";
import type {
  Board,
  ChatFrame,
  Event,
  JournalEvent,
  Playbook,
  Profile,
  Receipt,
  Report,
  SessionToken,
  StoredFrame,
  TaskEvent,
} from "./types.ts";

interface Entries {
  messages: StoredFrame;
  journal: JournalEvent;
}

/** A log that can be read in pages. */
export type Log = keyof Entries;

export interface Page<T> {
  entries: T[];
  /** The `after` of the next page. */
  next: number;
  /** The `seq` of the log's latest entry. */
  last: number;
  epoch: string;
}

interface Abortable {
  signal?: AbortSignal;
}

interface WindowOptions extends Abortable {
  /** The idempotency key. Pass your own to repeat a window safely after your program restarts. */
  windowId?: string;
}

/** A handle on one session, which exists from its first write. */
export class Session {
  readonly id: string;
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, id: string) {
    this.id = id;
    this.#http = http;
    this.#path = `v1/sessions/${segment(id)}`;
  }

  /** Stores the events as one window. Retries carry the same window id, so it is taken once. */
  submitWindow(events: Event[], { windowId = newId("window"), signal }: WindowOptions = {}): Promise<Receipt> {
    return this.#http.json("POST", `${this.#path}/windows`, { body: { window_id: windowId, events }, signal });
  }

  /** Submits a window of one user message. */
  say(text: string, options: WindowOptions & { speaker?: string } = {}): Promise<Receipt> {
    const payload = { speaker: options.speaker ?? "user", text };
    return this.submitWindow([{ event_type: "nlp_message", payload }], options);
  }

  /** Reports on a task without a lease, as an operator or a pushed-to agent does. */
  feedback(taskId: string, report: Report, options?: WindowOptions): Promise<Receipt> {
    return this.submitWindow([{ event_type: "task_feedback", payload: { ...report, task_id: taskId } }], options);
  }

  /** Stores loose events, which the service cuts into windows, and returns their ids. */
  async addEvents(events: Event[]): Promise<string[]> {
    const body = events.map((event) => ({ ...event, event_id: event.event_id ?? newId("event") }));
    return (await this.#http.json<{ event_ids: string[] }>("POST", `${this.#path}/events`, { body })).event_ids;
  }

  /** Stops all the session's work. */
  cancel(): Promise<void> {
    return this.#command("cancel");
  }

  /** Answers the question that a task is blocked on. `messageId`, that of the blocker, keeps it off a later question. */
  answer(taskId: string, text: string, messageId?: string): Promise<void> {
    return this.#command("answer", { task_id: taskId, text, message_id: messageId });
  }

  /** Allows or refuses the call that a task waits to make. `messageId` is as for `answer`. */
  approve(taskId: string, approved: boolean, messageId?: string): Promise<void> {
    return this.#command("approve", { task_id: taskId, approved, message_id: messageId });
  }

  /** Ends the worker's lease and takes the task off offer. Settle it with `feedback`. */
  takeOver(taskId: string): Promise<void> {
    return this.#command("takeover", { task_id: taskId });
  }

  /** Never repeated: a second approval could land on the task's next request, which nobody has seen. */
  async #command(name: string, body?: object): Promise<void> {
    await this.#http.json("POST", `${this.#path}/${name}`, { body, once: true });
  }

  /** Says whom the session serves. */
  async setProfile(profile: Profile): Promise<void> {
    await this.#http.json("PUT", `${this.#path}/profile`, { body: profile });
  }

  /** Makes a draft playbook of a completed intent, by default the newest. */
  learn(intentId?: string): Promise<Playbook> {
    return this.#http.json("POST", `${this.#path}/learn`, { body: { intent_id: intentId } });
  }

  /** Issues a token that lets a browser chat in this session only. */
  createToken(): Promise<SessionToken> {
    return this.#http.json("POST", `${this.#path}/tokens`);
  }

  /** Stops and erases the session. */
  async delete(): Promise<void> {
    await this.#http.json("DELETE", this.#path, { once: true });
  }

  /** Reads the session's intents, tasks and phase. */
  board({ signal }: Abortable = {}): Promise<Board> {
    return this.#http.json("GET", this.#path, { signal });
  }

  /** Replays the stored frames after the cursor, then goes live, and resumes by itself after a lost connection. */
  chat(options: StreamOptions = {}): AsyncGenerator<ChatFrame> {
    return followChat(this.#http, `${this.#path}/chat`, options);
  }

  /** Follows the session's `task.*` events in the same way as `chat`. */
  handoffs(options: StreamOptions = {}): AsyncGenerator<TaskEvent> {
    return followLog(this.#http, `${this.#path}/handoffs`, options);
  }

  /** Follows the journal in the same way as `chat`. */
  journal(options: StreamOptions = {}): AsyncGenerator<JournalEvent> {
    return followLog(this.#http, `${this.#path}/journal/stream`, options);
  }

  /** Reads one page, which may hold fewer entries than `limit`. */
  async page<L extends Log>(log: L, options: Cursor & Abortable & { limit?: number } = {}): Promise<Page<Entries[L]>> {
    type Wire = Omit<Page<never>, "entries"> & { frames?: Entries[L][]; events?: Entries[L][] };
    const { signal, after, epoch, limit } = options;
    const query = { after, epoch, limit };
    const { frames, events, ...page } = await this.#http.json<Wire>("GET", `${this.#path}/${log}`, { query, signal });
    return { ...page, entries: frames ?? events ?? [] };
  }

  /** Reads the `count` entries that precede `before`, by default the newest, without reading the rest of the log. */
  async tail<L extends Log>(
    log: L,
    count: number,
    { before, epoch, signal }: Abortable & { before?: number; epoch?: string } = {},
  ): Promise<Page<Entries[L]>> {
    const head = await this.page(log, { limit: 1, epoch, signal });
    const end = before === undefined ? head.last : Math.min(before - 1, head.last);
    const tail: Page<Entries[L]> = { ...head, entries: [], next: Math.max(0, end - count) };
    while (tail.next < end) {
      const limit = Math.min(end - tail.next, 500);
      const page = await this.page(log, { after: tail.next, limit, epoch: head.epoch, signal });
      if (page.entries.length === 0) break;
      tail.entries.push(...page.entries);
      tail.next = page.next;
    }
    return tail;
  }
}
