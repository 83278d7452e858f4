import { createParser } from "eventsource-parser";
import { backOff, Deadline, type Http, isTransient, TaskAgentError } from "./http.ts";
import type { ChatFrame } from "./types.ts";

/** A place in a log. With `epoch`, a session that was erased and made again gives `cursor_lost`. */
export interface Cursor {
  after?: number;
  epoch?: string;
}

export interface StreamOptions extends Cursor {
  /** Ends the iteration. */
  signal?: AbortSignal;
  /** Called with true on each connection, and with false whenever one is lost or cannot be made. */
  onConnection?: (connected: boolean) => void;
}

/** The service sends keep-alive comments, so a stream that is silent for this long is dead. */
const silenceMs = 60_000;

/** Yielded by `follow` between two connections. */
const interrupted = Symbol("interrupted");

interface Entry {
  type?: string;
  seq?: number;
  epoch?: string;
  error?: { code: string; message: string };
}

async function* connect(http: Http, path: string, options: StreamOptions): AsyncGenerator<Entry> {
  const silence = new Deadline(silenceMs, options.signal);
  try {
    const query = { after: options.after, epoch: options.epoch };
    const response = await http.open("GET", path, { query, signal: silence.signal });
    if (!response.body || !response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
      throw new TaskAgentError(response.status, "http_error", `${path} did not answer with an event stream`);
    }
    options.onConnection?.(true);
    const entries: Entry[] = [];
    const parser = createParser({ onEvent: ({ data }) => entries.push(JSON.parse(data)) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (;;) {
      const chunk = await reader.read().catch(http.unreachable);
      if (chunk.done) return;
      silence.extend();
      parser.feed(chunk.value);
      yield* entries.splice(0);
    }
  } finally {
    silence.end();
  }
}

async function* follow<T>(http: Http, path: string, options: StreamOptions): AsyncGenerator<T | typeof interrupted> {
  let { after, epoch } = options;
  const { signal } = options;
  for (let failures = 0; !signal?.aborted; failures++) {
    let fault: TaskAgentError | undefined;
    const opened = Date.now();
    try {
      for await (const entry of connect(http, path, { ...options, after, epoch })) {
        if (signal?.aborted) return;
        if (entry.error) throw streamError(entry.error);
        after = entry.seq ?? after;
        epoch = entry.epoch ?? epoch;
        if (entry.seq) failures = 0;
        yield entry as T;
      }
    } catch (error) {
      if (!isTransient(error)) throw error;
      fault = error;
    }
    if (signal?.aborted) return;
    if (Date.now() - opened > 10_000) failures = 0;
    options.onConnection?.(false);
    yield interrupted;
    await backOff(failures, fault, signal);
  }
}

/** Only a bad cursor is final. After any other error frame, connecting again either works or says why not. */
function streamError({ code, message }: NonNullable<Entry["error"]>): TaskAgentError {
  return new TaskAgentError({ cursor_lost: 410, invalid_request: 400 }[code] ?? 503, code, message);
}

/** Yields each entry of a log once and in order, across lost connections. */
export async function* followLog<T>(http: Http, path: string, options: StreamOptions): AsyncGenerator<T> {
  for await (const entry of follow<T>(http, path, options)) {
    if (entry !== interrupted) yield entry;
  }
}

/** Like `followLog`. A new connection repeats a message's text from its start, so half-streamed ones are aborted. */
export async function* followChat(http: Http, path: string, options: StreamOptions): AsyncGenerator<ChatFrame> {
  const streaming = new Set<string>();
  for await (const frame of follow<ChatFrame>(http, path, options)) {
    if (frame === interrupted) {
      for (const message_id of streaming) yield { type: "abort", message_id };
      streaming.clear();
      continue;
    }
    if (frame.type === "delta") streaming.add(frame.message_id);
    if (frame.type === "abort") streaming.delete(frame.message_id);
    if (frame.type === "message") streaming.delete(frame.message.message_id);
    yield frame;
  }
}
