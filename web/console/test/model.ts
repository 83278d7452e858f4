import { text } from "node:stream/consumers";
import { listen } from "../../ts/test/service.ts";

/** Yields a call's text in pieces, and may wait between them. */
export type Script = (prompt: string) => AsyncIterable<string> | Iterable<string>;

export const tag = (name: string, body: unknown) =>
  `<${name}>${typeof body === "string" ? body : JSON.stringify(body)}</${name}>`;

/** Serves an OpenAI-compatible model that answers each purpose of call from a script. Four characters count as a token. */
export async function scriptedModel(scripts: Record<string, Script>) {
  const server = await listen(async (request, response) => {
    const prompt = await text(request);
    const script = scripts[String(request.headers["x-task-agent-call"])] ?? (() => ["NONE"]);
    const send = (chunk: object) => response.write(`data: ${JSON.stringify({ model: "scripted", ...chunk })}\n\n`);
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    let written = 0;
    for await (const content of script(prompt)) {
      written += content.length;
      send({ choices: [{ index: 0, delta: { content } }] });
    }
    send({ choices: [{ index: 0, delta: {}, finish_reason: "stop" }] });
    send({
      choices: [],
      usage: { prompt_tokens: Math.ceil(prompt.length / 4), completion_tokens: Math.ceil(written / 4) },
    });
    response.end("data: [DONE]\n\n");
  });
  return { ...server, settings: { TASK_AGENT_MODEL_BASE_URL: server.url } };
}
