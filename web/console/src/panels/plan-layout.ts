import type { Intent, Task } from "@task-agent/client";

/** A task's status, with `active` told apart by whether it can start and whether a worker has it. */
export type StageState = Exclude<Task["status"], "active"> | "queued" | "ready" | "running" | "checking";

export interface StageNode {
  task: Task;
  state: StageState;
  follows: StageNode[];
  replacedBy?: Task;
  row: number;
  /** The middle and the width of the card's room, as shares of the graph's width. */
  x: number;
  width: number;
}

export interface PlanLayout {
  /** The stages of the present plan, row by row. Each is below all that it follows. */
  current: StageNode[];
  /** The stages that another took the place of. */
  retired: StageNode[];
  rows: number;
  columns: number;
}

/** Lays one intent's tasks out as a layered graph. */
export function layOut(tasks: Task[]): PlanLayout {
  const ordered = tasks.toSorted((a, b) => a.created_at - b.created_at || a.stage_index - b.stage_index);
  const nodes = ordered.map((task, index): StageNode => {
    const replacedBy =
      ordered.find((other) => other.task_id === task.superseded_by) ??
      ordered.slice(index + 1).find((later) => later.stage.key === task.stage.key);
    return { task, replacedBy, state: "queued", follows: [], row: 0, x: 0.5, width: 1 };
  });
  const latestByKey = new Map(nodes.map((node) => [node.task.stage.key, node]));
  for (const node of nodes) {
    node.follows = node.task.stage.after.flatMap((key) => latestByKey.get(key) ?? []);
    node.state = stateOf(node);
  }
  const current = nodes.filter((node) => !node.replacedBy);
  const rows = intoRows(current);
  const columns = Math.max(1, ...rows.map((row) => row.length));
  for (const [index, row] of rows.entries()) {
    // Ordering a row by where its parents are keeps most edges from crossing.
    const pull = ({ follows }: StageNode) => follows.reduce((sum, parent) => sum + parent.x, 0) / (follows.length || 1);
    row.sort((a, b) => pull(a) - pull(b));
    for (const [column, node] of row.entries()) {
      node.row = index;
      node.width = 1 / row.length;
      node.x = (column + 0.5) / row.length;
    }
  }
  return { current: rows.flat(), retired: nodes.filter((node) => node.replacedBy), rows: rows.length, columns };
}

function intoRows(nodes: StageNode[]): StageNode[][] {
  const rows: StageNode[][] = [];
  const unplaced = new Set(nodes);
  while (unplaced.size > 0) {
    const free = [...unplaced].filter((node) => !node.follows.some((parent) => unplaced.has(parent)));
    // Stages of different revisions can name each other. They share a row.
    const row = free.length > 0 ? free : [...unplaced];
    for (const node of row) unplaced.delete(node);
    rows.push(row);
  }
  return rows;
}

function stateOf({ task, follows }: StageNode): StageState {
  if (task.checking) return "checking";
  if (task.status !== "active") return task.status;
  if (task.worker || task.child_intent_id) return "running";
  return follows.every((parent) => parent.task.status === "completed") ? "ready" : "queued";
}

/** Whether an agent could report on the stage now. */
export function isWorkable({ state, task }: StageNode): boolean {
  return !task.child_intent_id && (state === "ready" || state === "running" || state === "partial");
}

export function stageName({ stage_index, goal }: Task): string {
  return `${stage_index}. ${goal}`;
}

/** Orders intents for reading: live ones first, newest first, and each child right after its parent. */
export function inReadingOrder(intents: Intent[]): Intent[] {
  const ids = new Set(intents.map((intent) => intent.intent_id));
  const family = (parent: Intent): Intent[] => [
    parent,
    ...intents.filter((child) => child.parent_intent_id === parent.intent_id).flatMap(family),
  ];
  return intents
    .filter((intent) => !ids.has(intent.parent_intent_id ?? ""))
    .reverse()
    .sort((a, b) => Number(b.status === "active") - Number(a.status === "active"))
    .flatMap(family);
}
