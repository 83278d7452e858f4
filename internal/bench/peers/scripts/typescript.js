// Takes a turn through the TypeScript client for each line of session and text, and prints its summary.
import { createInterface } from "node:readline";
import { Client } from "@task-agent/client";

const client = new Client({ url: process.env.TASK_AGENT_URL });
for await (const line of createInterface({ input: process.stdin })) {
  const [id, ...words] = line.split(" ");
  const session = client.session(id);
  await session.say(words.join(" "));
  for await (const frame of session.chat()) {
    if (frame.type === "message" && ["final", "blocker"].includes(frame.message.kind)) {
      console.log(frame.message.text);
      break;
    }
  }
}
