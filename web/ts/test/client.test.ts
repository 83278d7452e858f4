import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { Client, type Handler, type StoredFrame, type WorkOptions } from "../src/index.ts";
import { eventually, messageWhere, patienceMs, Service, scratch } from "./service.ts";

const timeout = 4 * patienceMs;
const operatorKey = "operator-key-for-the-client-tests";

async function start(t: TestContext, settings?: Record<string, string>) {
  const service = await Service.start(settings);
  const stop = new AbortController();
  const workers: Promise<void>[] = [];
  const errors: unknown[] = [];
  t.after(async () => {
    stop.abort();
    await Promise.all(workers).finally(() => service.kill());
  });
  const work = (handler: Handler, options?: Partial<WorkOptions>) => {
    const onError = (error: unknown) => errors.push(error);
    workers.push(service.client.work({ worker: "robot", signal: stop.signal, onError, ...options }, handler));
  };
  return { service, session: service.client.session("team:ada@example.com"), work, errors, stopped: stop.signal };
}

const done = { outcome: "success", feedback_text: "done" } as const;

test("a worker takes a plan to its end, through a failure and a question", { timeout }, async (t) => {
  const { session, work, errors } = await start(t);
  const seen: unknown[] = [];
  work(async (job) => {
    const turn = seen.push([job.handoff.task.goal, job.inputs.map((input) => input.output), job.answer, job.progress]);
    if (turn === 1) throw new Error("the drawer is stuck");
    if (turn === 2) return { ...done, output: { piles: 0 } };
    if (turn === 4) return done;
    await job.partial("half of it");
    await job.save({ progress: { letters: 3 } });
    return { outcome: "blocked", feedback_text: "By date or by sender?" };
  });
  await session.say("Clear the desk, then sort the mail");
  const question = await messageWhere(session, (message) => message.payload.reason === "question");
  await assert.rejects(session.answer(question.task_id ?? "", "By size", "an-earlier-question"), { status: 409 });
  await session.answer(question.task_id ?? "", "By date", question.message_id);
  await messageWhere(session, (message) => message.payload.outcome === "completed");
  assert.match(
    (await messageWhere(session, ({ payload }) => payload.reason === "stage_failed")).text,
    /drawer is stuck/,
  );
  assert.deepEqual(seen, [
    ["Clear the desk", [], undefined, null],
    ["Clear the desk", [], undefined, null],
    ["Sort the mail", [{ piles: 0 }], undefined, null],
    ["Sort the mail", [{ piles: 0 }], "By date", { letters: 3 }],
  ]);
  assert.deepEqual(errors, []);
});

test("a job has the operator's entries for the actions that its worker announced", { timeout }, async (t) => {
  const refund = { name: "refund", scopes: ["billing"], risk: "high" };
  const catalogue = join(scratch(), "actions.json");
  writeFileSync(catalogue, JSON.stringify({ actions: [refund, { name: "unannounced" }] }));
  const { session, work } = await start(t, { TASK_AGENT_ACTIONS: catalogue });
  const seen = Promise.withResolvers<unknown>();
  work(
    (job) => {
      seen.resolve(job.restrictions);
      return done;
    },
    { announce: [{ name: "refund" }, { name: "tidy" }] },
  );
  await session.say("Water the plants");
  assert.deepEqual(await seen.promise, [refund]);
});

test("a cancellation stops every task in hand", { timeout }, async (t) => {
  const { service, session, work } = await start(t);
  const other = service.client.session("other");
  const [bothStarted, bothStopped] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const reasons: string[] = [];
  let started = 0;
  work(
    async ({ signal }) => {
      if (++started === 2) bothStarted.resolve();
      await once(signal, "abort");
      if (reasons.push(signal.reason.message) === 2) bothStopped.resolve();
      throw signal.reason;
    },
    { concurrency: 2 },
  );
  await Promise.all([session.say("Water the plants"), other.say("Feed the cat"), bothStarted.promise]);
  await Promise.all([session.cancel(), other.cancel(), bothStopped.promise]);
  assert.deepEqual(reasons, ["The task was withdrawn.", "The task was withdrawn."]);
});

test("a worker that is cut off stops when its lease runs out, and works on after the restart", {
  timeout,
}, async (t) => {
  const { service, session, work } = await start(t);
  const [started, stopped] = [Promise.withResolvers<void>(), Promise.withResolvers<unknown>()];
  work(
    async ({ attempt, signal }) => {
      if (attempt > 1) return done;
      started.resolve();
      await once(signal, "abort");
      stopped.resolve(signal.reason.code);
      throw signal.reason;
    },
    { leaseMs: 3000 },
  );
  await Promise.all([session.say("Water the plants"), started.promise]);
  await service.kill();
  assert.equal(await stopped.promise, "lease_lost");
  await service.launch();
  await messageWhere(session, (message) => message.payload.outcome === "completed");
});

test("a report that is refused for its size fails the stage with the reason", { timeout }, async (t) => {
  const { session, work } = await start(t);
  work(() => ({ ...done, feedback_text: "x".repeat(100_000) }));
  await session.say("Water the plants");
  assert.match(
    (await messageWhere(session, ({ payload }) => payload.reason === "stage_failed")).text,
    /report was refused/,
  );
});

test("chat resumes across a killed service, and tells of an erased session", { timeout }, async (t) => {
  const { service, session, stopped } = await start(t);
  const frames: StoredFrame[] = [];
  const reading = assert.rejects(
    async () => {
      for await (const frame of session.chat({ signal: stopped })) if ("seq" in frame) frames.push(frame);
    },
    { code: "cursor_lost" },
  );
  const finals = () => frames.filter((frame) => frame.type === "message" && frame.message.kind === "final").length;
  await session.say("hello");
  await eventually("the first answer", async () => finals() === 1);
  await service.kill();
  await service.launch();
  await session.say("thanks");
  await eventually("the second answer", async () => finals() === 2);
  assert.deepEqual(frames, (await session.page("messages")).entries);
  assert.deepEqual((await session.tail("messages", 2)).entries, frames.slice(-2));
  assert.deepEqual((await session.tail("messages", 9, { before: 3 })).entries, frames.slice(0, 2));
  await session.delete();
  await reading;
});

test("the journal and the handoff feed are followed", { timeout }, async (t) => {
  const { session } = await start(t);
  await session.say("Water the plants");
  for (const log of [session.journal(), session.handoffs()]) {
    for await (const event of log) {
      if (event.event_type !== "task.created") continue;
      assert.match(JSON.stringify(event.payload), /Water the plants/);
      break;
    }
  }
});

test("refusals are thrown, not retried", { timeout }, async (t) => {
  const { service, session } = await start(t, { TASK_AGENT_API_KEY: operatorKey });
  const visitor = new Client({ url: service.url, key: (await session.createToken()).token });
  assert.equal((await visitor.session(session.id).say("hello")).generation, 1);
  await assert.rejects(visitor.session("other").chat().next(), { status: 403 });
  await assert.rejects(
    visitor.work({ worker: "robot" }, () => done),
    { status: 403 },
  );
  await assert.rejects(new Client({ url: service.url }).sessions(), { status: 401 });
  await assert.rejects(session.submitWindow([]), { status: 400, code: "invalid_request" });
});
