import { useSignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { isUnauthorized, signOut } from "./access.ts";

/** Reads from the service at first, when `inputs` change and on `refresh`. An answer never replaces a later one. */
export function useReading<T>(read: () => Promise<T>, inputs: unknown[]) {
  const state = useSignal<{ value?: T; error?: string }>({});
  const latest = useRef({ read, requests: 0, shown: 0 }).current;
  latest.read = read;
  async function refresh(): Promise<void> {
    const request = ++latest.requests;
    const answer = await latest.read().then(
      (value) => ({ value }),
      (fault: Error) => {
        if (isUnauthorized(fault)) signOut();
        return { value: state.value.value, error: fault.message };
      },
    );
    if (request < latest.shown) return;
    latest.shown = request;
    state.value = answer;
  }
  useEffect(() => void refresh(), inputs);
  return { ...state.value, refresh };
}
