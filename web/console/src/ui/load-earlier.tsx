import type { ReadonlySignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { t } from "../i18n/index.ts";
import { ErrorText, useAction } from "./action.tsx";

interface Props {
  log: { hasEarlier: ReadonlySignal<boolean>; loadEarlier(): Promise<void> };
  /** A scrolling ancestor, as a selector. With it, the button presses itself as it comes near the visible part. */
  nearing?: string;
}

export function LoadEarlier({ log, nearing }: Props) {
  const button = useRef<HTMLButtonElement>(null);
  const { run, pending, error } = useAction();
  const hasEarlier = log.hasEarlier.value;
  useEffect(() => {
    const element = button.current;
    if (!nearing || !element || pending || error) return;
    const observer = new IntersectionObserver((seen) => seen.at(-1)?.isIntersecting && element.click(), {
      root: element.closest(nearing),
      rootMargin: "1200px",
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, [nearing, hasEarlier, pending, error]);
  if (!hasEarlier) return null;
  return (
    <div class="load-earlier">
      <button ref={button} type="button" class="quiet" aria-busy={pending} onClick={() => run(() => log.loadEarlier())}>
        {t("app.loadEarlier")}
      </button>
      <ErrorText error={error} />
    </div>
  );
}
