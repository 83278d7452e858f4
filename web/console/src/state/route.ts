import { signal } from "@preact/signals";
import { newId } from "@task-agent/client";

/** The ids that the service takes and a URL can carry, as the `pattern` of an input. */
export const sessionIdPattern = String.raw`(?!\.{1,2}$)[A-Za-z0-9._:@\-]{1,128}`;

const freshId = () => newId("chat", 4);

/** The session is named in the address, so that a reload, a second tab or a shared link opens the same one. */
function readAddress(): string {
  const named = location.hash.slice(2);
  if (new RegExp(`^${sessionIdPattern}$`).test(named)) return named;
  const id = freshId();
  history.replaceState(null, "", sessionHref(id));
  return id;
}

export function sessionHref(id: string): string {
  return `#/${id}`;
}

export function openSession(id = freshId()): void {
  location.hash = sessionHref(id);
}

export const sessionId = signal(readAddress());

addEventListener("hashchange", () => {
  sessionId.value = readAddress();
});
