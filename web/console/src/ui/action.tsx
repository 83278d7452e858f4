import { useSignal } from "@preact/signals";

/** Runs one request at a time for a control, and keeps its error to show beside that control. */
export function useAction(afterwards?: () => void) {
  const pending = useSignal(false);
  const error = useSignal<string>();
  async function run(request: () => Promise<unknown>): Promise<void> {
    if (pending.value) return;
    pending.value = true;
    error.value = undefined;
    try {
      await request();
    } catch (fault) {
      error.value = (fault as Error).message;
    } finally {
      pending.value = false;
      afterwards?.();
    }
  }
  return { run, pending: pending.value, error: error.value };
}

export function ErrorText({ error }: { error?: string }) {
  return error ? (
    <p class="error" role="alert">
      {error}
    </p>
  ) : null;
}

/** Makes a submit handler that keeps the browser from navigating. */
export function submitting(handle: () => void) {
  return (event: Event) => {
    event.preventDefault();
    handle();
  };
}
