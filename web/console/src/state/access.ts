import { signal } from "@preact/signals";
import { Client, type Info, TaskAgentError } from "@task-agent/client";

const keyName = "task-agent.key";
const url = new URL(".", location.href).href;

export const info = signal<Info>();
export const access = signal<"connecting" | "unreachable" | "signed-out" | "granted">("connecting");

function storedKey(): string {
  return sessionStorage.getItem(keyName) ?? localStorage.getItem(keyName) ?? "";
}

export const client = new Client({ url, key: storedKey, retries: 2 });

/** Asks the service whether it wants a key. A stored key is trusted until a call refuses it. */
export async function connect(): Promise<void> {
  try {
    info.value = await new Client({ url, retries: 2 }).info();
    access.value = info.value.auth && !storedKey() ? "signed-out" : "granted";
  } catch {
    access.value = "unreachable";
  }
}

/** Keeps the key, for this tab or for this browser, if the service takes it as an operator's. */
export async function signIn(key: string, remember: boolean): Promise<void> {
  await new Client({ url, key, retries: 0 }).sessions({ limit: 1 });
  (remember ? localStorage : sessionStorage).setItem(keyName, key);
  await connect();
}

export function signOut(): void {
  sessionStorage.clear();
  localStorage.removeItem(keyName);
  access.value = "signed-out";
}

export function isUnauthorized(error: unknown): boolean {
  return error instanceof TaskAgentError && error.status === 401;
}
