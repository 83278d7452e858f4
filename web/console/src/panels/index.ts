import type { ComponentType } from "preact";
import type { TextKey } from "../i18n/index.js";
import type { LiveSession } from "../state/live-session.js";
import { Journal } from "./journal.js";
import { Plan } from "./plan.js";
import { Playbooks } from "./playbooks.js";
import { Timeline } from "./timeline.js";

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
