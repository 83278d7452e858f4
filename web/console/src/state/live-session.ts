import { signal } from "@preact/signals";
import { pause, type Session, TaskAgentError } from "@task-agent/client";
import { isUnauthorized, signOut } from "./access.ts";
import { Activity } from "./activity.ts";
import { Conversation } from "./conversation.ts";
import { whileVisible } from "./visibility.ts";

/** All that the page knows of the open session. The chat and every panel read from it. */
export class LiveSession {
  readonly api: Session;
  readonly conversation: Conversation;
  readonly activity: Activity;
  /** Why the session cannot be read just now. */
  readonly fault = signal<string>();

  constructor(api: Session) {
    this.api = api;
    this.conversation = new Conversation(api);
    this.activity = new Activity(api);
  }

  /** Keeps it current until the returned function is called. `onErased` means that what is loaded no longer exists. */
  watch(onErased: () => void): () => void {
    const keepGoing = async (signal: AbortSignal, follow: () => Promise<void>) => {
      while (!signal.aborted) {
        try {
          await follow();
        } catch (error) {
          if (signal.aborted) return;
          if (isUnauthorized(error)) return signOut();
          if (error instanceof TaskAgentError && error.code === "cursor_lost") return onErased();
          this.fault.value = (error as Error).message;
          await pause(2000, signal);
          this.fault.value = undefined;
        }
      }
    };
    return whileVisible((signal) => {
      void keepGoing(signal, () => this.conversation.follow(signal, this.activity.refresh));
      void keepGoing(signal, () => this.activity.follow(signal));
    });
  }
}
