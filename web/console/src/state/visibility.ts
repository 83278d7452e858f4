/**
 * Runs `job` whenever the tab is shown and aborts it when the tab is hidden. Browsers allow six connections to an
 * HTTP/1 host, so tabs in the background must not hold one. Returns a function that ends it for good.
 */
export function whileVisible(job: (signal: AbortSignal) => void): () => void {
  let run: AbortController | undefined;
  const update = () => {
    run?.abort();
    if (document.hidden) return;
    run = new AbortController();
    job(run.signal);
  };
  document.addEventListener("visibilitychange", update);
  update();
  return () => {
    document.removeEventListener("visibilitychange", update);
    run?.abort();
  };
}
