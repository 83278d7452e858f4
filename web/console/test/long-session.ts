import type { Session } from "../../ts/src/index.ts";
import { eventually } from "../../ts/test/service.ts";

/** Chats with the offline planner, one turn at a time, until the session has `count` messages. Returns how many it has. */
export async function fillSession(session: Session, count: number): Promise<number> {
  const turns = [
    "hello",
    "Book a flight to Paris, then reserve a hotel, then pack my bags",
    "how is it going?",
    "stop",
  ];
  let turn = 0;
  let receipt = await session.say("hello");
  for await (const frame of session.chat()) {
    if (frame.type !== "message" || frame.message.kind !== "final" || frame.message.generation < receipt.generation)
      continue;
    if (frame.seq >= count) break;
    receipt = await session.say(turns[++turn % turns.length] ?? "");
  }
  return eventually("the session to rest", async () => {
    const board = await session.board();
    return board.processing.phase === "idle" && board.last_seq;
  });
}
