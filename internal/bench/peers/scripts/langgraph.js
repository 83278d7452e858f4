// The standard turn as a LangGraph graph with streamed tokens. It has no checkpointer, and delivers nothing.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";

const instructions = "Plan the request in stages, and write each in its tag. ".repeat(50);

function call(purpose) {
  const model = new ChatOpenAI({
    model: "bench",
    apiKey: "none",
    configuration: { baseURL: process.env.TASK_AGENT_MODEL_BASE_URL, defaultHeaders: { "X-Task-Agent-Call": purpose } },
  });
  return async ({ text }) => {
    const reply = await model.invoke([
      ["system", instructions],
      ["user", text],
    ]);
    return { replies: [reply.text] };
  };
}

const state = Annotation.Root({ text: Annotation(), replies: Annotation({ reducer: (a, b) => a.concat(b) }) });
const graph = new StateGraph(state)
  .addNode("acknowledge", call("acknowledge"))
  .addNode("think", call("think"))
  .addNode("deep", call("deep"))
  .addEdge(START, "acknowledge")
  .addEdge(START, "think")
  .addEdge("think", "deep")
  .compile();

const server = createServer(async (request, response) => {
  let plan = "";
  for await (const [token, { langgraph_node }] of await graph.stream(await json(request), { streamMode: "messages" })) {
    if (langgraph_node === "deep") plan += token.text;
  }
  response.end(/<final_summary>(.*)<\/final_summary>/.exec(plan)?.[1]);
});
server.listen(0, "127.0.0.1", () => console.error(`listening on http://127.0.0.1:${server.address().port}`));
