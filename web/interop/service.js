// Runs the task-agent binary, and a model whose replies each test writes.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const binary = execFileSync("go", ["tool", "-n", "task-agent"], { cwd: import.meta.dirname, encoding: "utf8" }).trim();
const operatorKey = "operator-key-for-tests";

/** Starts a server that ends with the test. */
export async function serve(t, settings = {}) {
  const folder = await mkdtemp(join(tmpdir(), "task-agent-interop-"));
  const env = { TASK_AGENT_ADDR: "127.0.0.1:0", TASK_AGENT_DATA_DIR: folder, ...settings };
  const child = spawn(binary, ["serve"], { cwd: folder, env, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  const stop = () => {
    child.kill();
    return exited;
  };
  t.after(async () => {
    await stop();
    await rm(folder, { recursive: true });
  });
  const url = await new Promise((resolve, reject) => {
    const log = [];
    createInterface(child.stderr).on("line", (line) => {
      log.push(line);
      const listening = /listening.*?(http:\/\/[\d.:]+)/.exec(line);
      if (listening) resolve(listening[1]);
    });
    exited.then(() => reject(new Error(log.join("\n"))));
  });
  return { url, stop };
}

/** A reply is a status, or a list of texts to stream, promises to await and functions to call. */
async function startModel(t) {
  const replies = { acknowledge: [], think: [], deep: [], report: [] };
  const usual = { acknowledge: ["NONE"], report: ["All done."] };
  const server = createServer(async (request, response) => {
    request.resume();
    const purpose = request.headers["x-task-agent-call"];
    const reply = replies[purpose]?.shift() ?? usual[purpose] ?? 400;
    if (typeof reply === "number") {
      response.writeHead(reply, { "content-type": "application/json" }).end('{"error":{"message":"refused"}}');
      return;
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (choice) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
    for (const piece of reply) {
      if (typeof piece === "string") send({ delta: { content: piece } });
      else await (typeof piece === "function" ? piece() : piece);
    }
    send({ delta: {}, finish_reason: "stop" });
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, replies };
}

export const never = new Promise(() => {});
export const ruling = (relation, deep = false) =>
  `<intent>${JSON.stringify({ relation, summary: "Tidy up", deep })}</intent>`;
export const stage = (key, more) => `<stage_task>${JSON.stringify({ key, goal: `Do ${key}`, ...more })}</stage_task>`;

/** Starts a keyed server with one session, a token for it, and the means to play its model and its action agent. */
export async function stageSession(t) {
  const model = await startModel(t);
  const server = await serve(t, { TASK_AGENT_MODEL_BASE_URL: model.url, TASK_AGENT_API_KEY: operatorKey });
  const id = randomUUID();
  const call = async (method, path, body) => {
    const response = await fetch(server.url + path.replace(/^S/, `/v1/sessions/${id}`), {
      method,
      headers: { authorization: `Bearer ${operatorKey}` },
      body: JSON.stringify(body),
    });
    assert.ok(response.ok, `${path}: ${response.status}`);
    return response.status === 204 ? null : response.json();
  };
  const { token } = await call("POST", "S/tokens");
  const { replies } = model;
  return {
    ...server,
    id,
    call,
    replies,
    headers: { Authorization: `Bearer ${token}` },
    willAnswer: (...pieces) => replies.think.push([ruling("noop"), "<reply>", ...pieces, "</reply>"]),
    willPlan(stages, relation = "new") {
      replies.think.push([ruling(relation, true)]);
      replies.deep.push([...stages, "<final_summary>Planned.</final_summary>"]);
    },
    async work(report = { outcome: "success", feedback_text: "ok" }) {
      const claim = await call("POST", "/v1/handoffs/claim", { worker: "test", wait_ms: 60_000 });
      await call("POST", `/v1/leases/${claim.lease_id}/feedback`, report);
      return claim;
    },
    /** What the session has stored of its user's words. */
    async heard() {
      const { frames } = await call("GET", "S/messages");
      return frames.filter((frame) => frame.event).map((frame) => frame.event.payload.text);
    },
    /** Waits until the session has stored a frame that holds the text. */
    async stored(text) {
      const response = await fetch(`${server.url}/v1/sessions/${id}/chat?token=${token}`);
      let seen = "";
      for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
        seen += piece;
        if (seen.split("\n").some((line) => line.includes('"seq"') && line.includes(text))) return;
      }
      assert.fail(`never stored: ${text}`);
    },
  };
}
