import assert from "node:assert/strict";
import { test } from "node:test";
import type { JournalEvent, Task } from "@task-agent/client";
import { layOut } from "../src/panels/plan-layout.ts";
import { intoBursts, makeAxis, readSpans } from "../src/panels/timeline-spans.ts";

function seeded(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
}

const task = (index: number, key: string, after: string[], status = "active") =>
  ({ task_id: `task-${index}`, stage_index: index, created_at: index, status, stage: { key, after } }) as Task;

test("in any plan, each card is below what it follows and overlaps no other", () => {
  const random = seeded(7);
  for (let round = 0; round < 200; round++) {
    const keys = Array.from({ length: 1 + Math.floor(random() * 20) }, (_, index) => `key-${index}`);
    const tasks = keys.map((key, index) =>
      task(
        index,
        key,
        keys.slice(0, index).filter(() => random() < 0.2),
      ),
    );
    const { current, columns } = layOut(tasks);
    assert.equal(current.length, tasks.length);
    for (const node of current) {
      assert.ok(node.follows.every((parent) => parent.row < node.row));
      assert.equal(
        current.filter((other) => other.row === node.row && Math.abs(other.x - node.x) < 0.99 / columns).length,
        1,
      );
    }
  }
});

test("a retried stage takes the failed one's place, and a cycle still gets drawn", () => {
  const { current, retired } = layOut([task(1, "a", [], "failed"), task(2, "b", ["a"]), task(3, "a", [])]);
  assert.deepEqual(
    current.map((node) => `${node.task.task_id} ${node.state}`),
    ["task-3 ready", "task-2 queued"],
  );
  assert.equal(retired[0]?.replacedBy?.task_id, "task-3");
  assert.equal(layOut([task(1, "a", ["b"]), task(2, "b", ["a"])]).current.length, 2);
});

test("the timeline shows a stage running during its plan, and shortens a long wait", () => {
  const journal = (
    [
      [100.5, "call.ended", { run_id: "think", purpose: "think", latency_ms: 500 }],
      [100.5, "call.started", { run_id: "deep", purpose: "deep" }],
      [101, "task.created", { task_id: "t", status: "active", handoff: { task: { goal: "Sweep" } } }],
      [101.5, "attempt.started", { task_id: "t", worker: "robot" }],
      [102, "call.ended", { run_id: "deep", purpose: "deep", latency_ms: 1500 }],
      [400, "task.updated", { task_id: "t", status: "completed" }],
      [500, "call.started", { run_id: "later", purpose: "think" }],
    ] as const
  ).map(([created_at, event_type, payload]) => ({ created_at, event_type, payload }) as JournalEvent);
  const [first = [], second = []] = intoBursts(readSpans(journal));
  const { place, cuts } = makeAxis(first, 600);
  const drawn = first.flatMap((span) => [span, ...span.attempts]).map(({ start, end }) => [place(start), place(end)]);
  assert.deepEqual(drawn, [
    [0, 0.125],
    [0.125, 0.5],
    [0.25, 1],
    [0.375, 1],
  ]);
  assert.deepEqual(cuts, [0.75]);
  assert.equal(makeAxis(second, 499).end, 500, "a slow clock gives no negative duration");
});
