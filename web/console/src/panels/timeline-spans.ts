import type { JournalEvent } from "@task-agent/client";

/** In Unix seconds. It has no end while it lasts. */
export interface Interval {
  start: number;
  end?: number;
}

/** One row of the timeline: a model call, or a stage from its handoff to its end. */
export interface Span extends Interval {
  id: string;
  kind: "call" | "stage";
  /** A call's purpose or a stage's goal. */
  name: string;
  attempts: Interval[];
  /** What the latest event said of it. */
  facts: Facts;
}

/** The fields of `call.*`, `attempt.*` and `task.*` payloads that the timeline reads. */
interface Facts {
  run_id?: string;
  purpose?: string;
  model?: string;
  input_tokens?: number;
  output_tokens?: number;
  first_token_ms?: number;
  latency_ms?: number;
  result?: string;
  task_id?: string;
  status?: string;
  worker?: string;
  handoff?: { task: { goal: string } };
}

const endedStatuses = new Set(["completed", "failed", "superseded", "cancelled"]);

/** Reads spans, in the order of their starts, from any run of consecutive journal events. */
export function readSpans(journal: JournalEvent[]): Span[] {
  const spans = new Map<string, Span>();
  for (const { event_type: type, created_at: at, payload } of journal) {
    const facts = (payload ?? {}) as Facts;
    const id = type.startsWith("call.") ? facts.run_id : /^(task|attempt)\./.test(type) ? facts.task_id : undefined;
    if (!id) continue;
    if (type === "task.created") {
      spans.set(id, { id, kind: "stage", name: facts.handoff?.task.goal ?? id, start: at, attempts: [], facts: {} });
    } else if (type.startsWith("call.") && !spans.has(id)) {
      const start = at - (facts.latency_ms ?? 0) / 1000;
      spans.set(id, { id, kind: "call", name: facts.purpose ?? id, start, attempts: [], facts: {} });
    }
    const span = spans.get(id);
    if (!span) continue;
    Object.assign(span.facts, facts);
    const attempt = span.attempts.at(-1);
    if (type === "attempt.started") span.attempts.push({ start: at });
    if (type === "call.ended" || endedStatuses.has(facts.status ?? "")) span.end ??= at;
    if (attempt && (type.startsWith("attempt.") || span.end)) attempt.end ??= at;
  }
  return [...spans.values()].sort((a, b) => a.start - b.start);
}

/** Groups spans into stretches of work, split wherever nothing ran for half a second. */
export function intoBursts(spans: Span[]): Span[][] {
  const bursts: Span[][] = [];
  let busyUntil = Number.NEGATIVE_INFINITY;
  for (const span of spans) {
    if (span.start > busyUntil + 0.5) bursts.push([]);
    bursts.at(-1)?.push(span);
    busyUntil = Math.max(busyUntil, span.end ?? Number.POSITIVE_INFINITY);
  }
  return bursts;
}

const longestGap = 2;

export interface Axis {
  start: number;
  end: number;
  /** Where a start or end of one of the spans lies, from 0 to 1. No time means the present. */
  place(time?: number): number;
  /** The places of the stretches that were shortened. */
  cuts: number[];
}

/** Makes an axis that shortens stretches in which nothing starts or ends. Order and overlap stay true. */
export function makeAxis(spans: Span[], now: number): Axis {
  const bounds = spans.flatMap((span) => [span, ...span.attempts]).flatMap(({ start, end }) => [start, end]);
  const times = bounds.filter((time) => time !== undefined).sort((a, b) => a - b);
  const start = times[0] ?? now;
  // The browser's clock may be behind the service's.
  if (times.length < bounds.length) times.push(Math.max(now, times.at(-1) ?? now));
  const offsets = new Map<number, number>();
  const cuts: number[] = [];
  let length = 0;
  let end = start;
  for (const time of times) {
    if (time - end > longestGap) cuts.push(length + longestGap / 2);
    length += Math.min(time - end, longestGap);
    offsets.set(time, length);
    end = time;
  }
  const place = (time = end) => (offsets.get(time) ?? 0) / (length || 1);
  return { start, end, place, cuts: cuts.map((cut) => cut / length) };
}
