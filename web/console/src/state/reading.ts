import { useSignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { isUnauthorized, signOut } from "./access.js";

/** Reads from the service at first, when `inputs` change and on `refresh`. Only the latest request's answer counts. */
export function useReading<T>(read: () => Promise<T>, inputs: unknown[]) {
  const state = useSignal<{ value?: T; error?: string }>({});
  const latest = useRef({ read, requests: 0 }).current;
  latest.read = read;
  async function refresh(): Promise<void> {
    const request = ++latest.requests;
    try {
      const value = await latest.read();
      if (request === latest.requests) state.value = { value };
    } catch (fault) {
      if (isUnauthorized(fault)) signOut();
      if (request === latest.requests) state.value = { value: state.value.value, error: (fault as Error).message };
    }
  }
  useEffect(() => void refresh(), inputs);
  return { ...state.value, refresh };
}
