import type { ComponentType } from "preact";
import type { TextKey } from "../i18n/index.ts";
import type { LiveSession } from "../state/live-session.ts";
import { Journal } from "./journal.tsx";
import { Plan } from "./plan.tsx";
import { Playbooks } from "./playbooks.tsx";
import { Timeline } from "./timeline.tsx";

export interface Panel {
  id: string;
  title: TextKey;
  View: ComponentType<{ live: LiveSession }>;
}

/** The tabs beside the chat, in order. */
export const panels: [Panel, ...Panel[]] = [
  { id: "plan", title: "plan.title", View: Plan },
  { id: "timeline", title: "timeline.title", View: Timeline },
  { id: "journal", title: "journal.title", View: Journal },
  { id: "playbooks", title: "playbook.title", View: Playbooks },
];
