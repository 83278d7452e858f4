import { useSignal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import { clock, duration, named, t } from "../i18n/index.ts";
import type { LiveSession } from "../state/live-session.ts";
import { LoadEarlier } from "../ui/load-earlier.tsx";
import { type Axis, type Interval, intoBursts, makeAxis, readSpans, type Span } from "./timeline-spans.ts";

export function Timeline({ live }: { live: LiveSession }) {
  const journal = live.activity.journal.value;
  const bursts = useMemo(() => intoBursts(readSpans(journal)).reverse(), [journal]);
  return (
    <>
      {bursts.length === 0 ? (
        <p class="empty">{t("timeline.empty")}</p>
      ) : (
        <p class="legend muted small">
          {(["model", "open", "attempt", "gap"] as const).map((kind) => (
            <span key={kind}>
              <i class={`swatch ${kind}`} />
              {t(`timeline.${kind}`)}
            </span>
          ))}
        </p>
      )}
      {bursts.map((spans) => (
        <Burst key={spans[0]?.id} spans={spans} />
      ))}
      <LoadEarlier log={live.activity} />
    </>
  );
}

function useNow(ticking: boolean): number {
  const now = useSignal(Date.now());
  useEffect(() => {
    const timer = ticking ? setInterval(() => (now.value = Date.now()), 200) : undefined;
    return () => clearInterval(timer);
  }, [ticking]);
  return now.value / 1000;
}

function Burst({ spans }: { spans: Span[] }) {
  const axis = makeAxis(spans, useNow(spans.some((span) => span.end === undefined)));
  const tokens = spans.reduce((sum, { facts }) => sum + (facts.input_tokens ?? 0) + (facts.output_tokens ?? 0), 0);
  return (
    <section class="burst card">
      <header class="row">
        <h3 class="grow">{clock(axis.start)}</h3>
        <p class="facts muted small">
          <span>{duration(axis.end - axis.start)}</span>
          {tokens > 0 && <span>{t("timeline.totalTokens", { count: tokens.toLocaleString() })}</span>}
        </p>
      </header>
      <div class="lanes">
        {axis.cuts.map((cut) => (
          <i key={cut} class="cut" style={{ left: `${cut * 100}%` }} />
        ))}
        <ol>
          {spans.map((span) => (
            <Lane key={span.id} span={span} axis={axis} />
          ))}
        </ol>
      </div>
    </section>
  );
}

function Lane({ span, axis }: { span: Span; axis: Axis }) {
  const {
    model,
    input_tokens: input = 0,
    output_tokens: output = 0,
    first_token_ms,
    result,
    status,
    worker,
  } = span.facts;
  const isCall = span.kind === "call";
  const name = isCall ? named("call", span.name) : span.name;
  const notes = isCall
    ? [
        input + output > 0 && t("timeline.tokens", { input, output }),
        first_token_ms && t("timeline.firstToken", { time: duration(first_token_ms / 1000) }),
        result !== "ok" && result,
      ]
    : [worker, status && named("status", status)];
  const extent = ({ start, end }: Interval) => ({
    left: `${axis.place(start) * 100}%`,
    width: `${(axis.place(end) - axis.place(start)) * 100}%`,
  });
  return (
    <li
      class="lane"
      data-kind={span.kind}
      data-status={status}
      title={[name, model, `+${duration(span.start - axis.start)}`].filter(Boolean).join(" · ")}
    >
      <span class="lane-name clipped">{name}</span>
      <span class="lane-notes muted clipped">{notes.filter(Boolean).join(" · ")}</span>
      <span class="lane-time">{duration((span.end ?? axis.end) - span.start)}</span>
      <span class="track">
        <i class={`bar ${isCall ? "model" : "open"}`} style={extent(span)} />
        {span.attempts.map((attempt) => (
          <i key={attempt.start} class="bar attempt" style={extent(attempt)} />
        ))}
      </span>
    </li>
  );
}
