// A scripted trip that uses every part of a plan, and the steps that drive it.
import type { Report, Session } from "@task-agent/client";
import { eventually } from "../../ts/test/service.ts";
import { scriptedModel, tag } from "./model.ts";

const tripRequest = "Book my trip to Porto on Friday, under €900, ideally by the river";

const plan = [
  tag("stage_task", { key: "search", goal: "Find a train", checkpoint: { holds: ['feedback_text != ""'] } }),
  tag("goal", { success_criteria: ["A seat and a room are paid for"] }),
  tag("context", { known: ["One traveller"], missing: ["The way back"] }),
  tag("constraint", { quote: "under €900" }),
  tag("constraint", { quote: "ideally by the river", soft: true }),
  tag("fact", { key: "day", text: "Porto on Friday", quote: "my trip to Porto on Friday" }),
  tag("fact", { key: "weather", text: "It will be <b>dry</b>" }),
  tag("choice", { key: "search", path: "By rail", evidence: ["Cheapest"], alternatives: [{ goal: "Find a coach" }] }),
  tag("checkpoint", { key: "search", holds: ['feedback_text != "none"'] }),
  tag("stage_task", {
    key: "seat",
    goal: "Hold a seat",
    confirm: { goal: "Pay for the seat" },
    cancel: { goal: "Release the seat" },
  }),
  tag("correction", { key: "seat", strategy: "retry" }),
  tag("stage_task", { key: "pack", goal: "Pack for the trip", after: ["search"], expand: true }),
  tag("stage_task", { key: "room", goal: "Book a room", after: ["seat", "pack"], risk: "high" }),
  tag("final_summary", "Travel first, then packing and the room."),
];

export function tripModel() {
  let plans = 0;
  const scores = { goal: 0.9, context: 0.8, choice: 0.9, checkpoint: 0.6, correction: 0.8 };
  return scriptedModel({
    think: () => [tag("intent", { relation: "new", summary: "Trip to Porto", deep: true })],
    deep: () =>
      plans++ === 0 ? plan : [tag("stage_task", { key: "bag", goal: "Pack a bag" }), tag("final_summary", "One bag.")],
    review: () => [tag("review", { ...scores, issues: ["Nothing checks the room"] })],
  });
}

/** Takes the trip to where a path has failed, a try is held and a child intent is under way. */
export async function advanceTrip(session: Session): Promise<void> {
  const report = async (goal: string, report: Report) => {
    const task = await eventually(goal, async () => {
      const { tasks, processing } = await session.board();
      return processing.phase === "idle" && tasks.find((task) => task.goal === goal && task.status === "active");
    });
    await session.feedback(task.task_id, report);
  };
  await session.say(tripRequest);
  await eventually("the review", async () => (await session.board()).intents[0]?.plan?.reviews);
  await report("Find a train", { outcome: "failed", feedback_text: "A strike is on" });
  await report("Find a coach", { outcome: "success", feedback_text: "There is one at 08:15" });
  await report("Hold a seat", { outcome: "success", feedback_text: "Seat 12 is held" });
}
