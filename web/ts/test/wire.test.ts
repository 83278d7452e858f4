import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import type { RequestListener, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { type ChatFrame, Client, type ClientOptions } from "../src/index.ts";
import { listen } from "./service.ts";

const example = (name: string) =>
  JSON.parse(readFileSync(new URL(`../../testdata/wire/${name}`, import.meta.url), "utf8"));
const calls = example("calls.json");
const frames: ChatFrame[] = example("frames.json");

async function clientOf(t: TestContext, listener: RequestListener, options: ClientOptions = {}): Promise<Client> {
  const server = await listen(listener);
  t.after(server.close);
  return new Client({ url: server.url, key: "key", ...options });
}

const eventStream = (response: ServerResponse) => response.writeHead(200, { "Content-Type": "text/event-stream" });
const encode = (sent: unknown[]) => sent.map((frame) => `: keep-alive\n\ndata: ${JSON.stringify(frame)}\n\n`).join("");

test("every example call is written and read as it stands", async (t) => {
  let name = "";
  let seen: unknown;
  const client = await clientOf(t, async (request, response) => {
    const body = JSON.parse((await text(request)) || "null");
    seen = { method: request.method, path: request.url, request: body, key: request.headers.authorization };
    response.writeHead(calls[name].status).end(calls[name].reply ? JSON.stringify(calls[name].reply) : undefined);
  });
  const session = client.session("demo");
  const refusal = ({ code, message }: Error & { code: string }) => ({ error: { code, message } });
  const ways: Record<string, (request: typeof calls) => Promise<unknown>> = {
    submit_window: (request) => session.submitWindow(request.events, { windowId: request.window_id }),
    add_events: async (request) => ({ event_ids: await session.addEvents(request) }),
    cancel: () => session.cancel(),
    answer: (request) => session.answer(request.task_id, request.text, request.message_id),
    approve: (request) => session.approve(request.task_id, request.approved, request.message_id),
    set_profile: (request) => session.setProfile(request),
    board: () => session.board(),
    messages: async () => {
      const { entries, ...end } = await session.page("messages", { after: 1, epoch: "e1", limit: 1 });
      return { frames: entries, ...end };
    },
    token: () => session.createToken(),
    delete: () => session.delete(),
    announce: (request) => client.announce("robot", request),
    claim: (request) => client.claim(request),
    claim_nothing: (request) => client.claim(request),
    heartbeat: (request) => client.heartbeat("lease-1", request),
    report: (request) => client.report("lease-1", request),
    lease_lost: () => client.heartbeat("lease-0").catch(refusal),
    cursor_lost: () => session.page("messages", { after: 9, epoch: "e0" }).catch(refusal),
  };
  assert.deepEqual(Object.keys(ways).sort(), Object.keys(calls).sort());
  for (name in ways) {
    const { method, path, request, reply } = calls[name];
    assert.deepEqual((await ways[name]?.(request)) ?? {}, reply ?? {}, name);
    assert.deepEqual(seen, { method, path, request, key: "Bearer key" }, name);
  }
});

test("wherever a stream is cut, stored frames come once and deltas never double", async (t) => {
  const whole = Buffer.from(encode(frames));
  const stored = frames.filter((frame) => "seq" in frame);
  const client = await clientOf(t, (request, response) => {
    const url = new URL(request.url ?? "", "http://localhost");
    const cut = Number(url.pathname.split("/")[3]);
    const after = Number(url.searchParams.get("after"));
    if (!alreadyCut.has(cut)) return alreadyCut.add(cut) && eventStream(response).end(whole.subarray(0, cut));
    if (after > 0 && url.searchParams.get("epoch") !== "e1") return response.writeHead(400).end();
    eventStream(response).write(
      encode(frames.slice(frames.findIndex((frame) => "seq" in frame && frame.seq === after) + 1)),
    );
  });
  const alreadyCut = new Set<number>();
  const cuts = Array.from({ length: Math.floor(whole.length / 17) }, (_, index) => index * 17);
  const follow = async (cut: number) => {
    const got: ChatFrame[] = [];
    let draft = "";
    for await (const frame of client.session(String(cut)).chat()) {
      draft = frame.type === "delta" ? draft + frame.text : "";
      assert.ok(["", "好的， ", "First"].includes(draft), `cut at ${cut}: ${draft}`);
      if ("seq" in frame && got.push(frame) === stored.length) break;
    }
    assert.deepEqual(got, stored, `cut at ${cut}`);
  };
  await Promise.all(cuts.map(follow));
});

test("leaving the loop closes the connection", async (t) => {
  const closed = Promise.withResolvers<void>();
  const client = await clientOf(t, (_, response) =>
    eventStream(response).on("close", closed.resolve).write(encode(frames)),
  );
  for await (const frame of client.session("demo").chat()) {
    assert.deepEqual(frame, frames[0]);
    break;
  }
  await closed.promise;
});

test("a window is repeated with the same id, and an approval is not repeated", async (t) => {
  const bodies: string[] = [];
  const client = await clientOf(t, async (request, response) => {
    const count = bodies.push(await text(request));
    if (count === 1) response.destroy();
    else if (count === 3) response.writeHead(202).end("{}");
    else response.writeHead(502).end("<h1>Bad gateway</h1>");
  });
  await client.session("demo").say("hello");
  assert.deepEqual(bodies, [bodies[0], bodies[0], bodies[0]]);
  await assert.rejects(client.session("demo").approve("task-1", true), { status: 502, code: "http_error" });
  assert.equal(bodies.length, 4);
});

test("a busy worker renews its announcement, and ends when that is refused", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const announce = [{ name: "tidy" }];
  const replies = [[{ name: "tidy", risk: "high" }], [{ name: "tidy", scopes: ["home"] }]];
  const announced: unknown[] = [];
  const refused = Promise.withResolvers<void>();
  const client = await clientOf(t, async (request, response) => {
    const body = JSON.parse(await text(request));
    if (request.url?.endsWith("/claim")) return response.end(JSON.stringify({ ...calls.claim.reply, lease_ms: 1e9 }));
    if (request.method !== "PUT") return response.end("{}");
    const actions = replies[announced.push(body) - 1];
    if (actions) response.end(JSON.stringify({ actions }));
    else response.writeHead(403).end(refused.resolve);
  });
  const seen: unknown[] = [];
  const working = client.work({ worker: "robot", announce, onError: () => {} }, async (job) => {
    seen.push(job.restrictions);
    t.mock.timers.tick(60_000);
    while (job.restrictions === seen[0]) await job.save({});
    seen.push(job.restrictions);
    await job.save({});
    t.mock.timers.tick(60_000);
    await refused.promise;
    await job.save({});
    return { outcome: "success", feedback_text: "done" };
  });
  await assert.rejects(working, { status: 403 });
  assert.deepEqual(seen, replies);
  assert.deepEqual(announced, Array(3).fill({ actions: announce, ttl_ms: 180_000 }));
});

test("ids stay within their path segment, and a bad key stays out of the error", async (t) => {
  const client = await clientOf(t, (request, response) => response.end(JSON.stringify(request.url)));
  assert.equal(await client.session("a/b?c").board(), "/v1/sessions/a%2Fb%3Fc");
  assert.throws(() => client.session(".."), { code: "invalid_request" });
  const badKey = await clientOf(t, () => assert.fail("a request was sent"), { key: "sec\nret" });
  await assert.rejects(badKey.info(), { message: "the key is not printable ASCII" });
});
