import assert from "node:assert/strict";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { eventually, messageWhere } from "../../ts/test/service.ts";
import { button, planned, say, stage, tab } from "./browser.ts";
import { scriptedModel, tag } from "./model.ts";
import { open } from "./open.ts";
import { advanceTrip, tripModel } from "./trip.ts";

test("a plan shows its parts, facts, child, tries and cleanup", async (t) => {
  const model = await tripModel();
  t.after(model.close);
  const { page, session } = await open(t, model.settings);
  await advanceTrip(session);
  const trip = page.locator(".intent").first();
  await stage(page, "Pay for the seat", "ready").getByText("Confirm").waitFor();
  await stage(page, "Hold a seat", "completed").getByText("Try").waitFor();
  await page
    .locator(".intent.child", { hasText: "Pack a bag" })
    .getByText(/Carries out “\d\. Pack for/)
    .waitFor();
  await stage(page, "Pack for the trip", "running").click();
  await trip.locator(".stage-detail", { hasText: "Pack for the trip" }).waitFor();
  assert.equal(await trip.locator(".agent").count(), 0, "a stage with a child is not for an agent");

  await trip.getByText("Plan details").click();
  const parts = {
    Goal: /A seat and a room/,
    Context: /under €900 Hard constraint.*by the river Soft constraint.*One traveller.*The way back/,
    Choice: /Find a train.*By rail.*Cheapest.*Find a coach/,
    Checkpoints: /feedback_text != "none"/,
    Corrections: /Hold a seat.*Retry/,
    "Decisions after failures": /Find a train.*Switch to an alternative/,
    Reviews: /Version 1 scored 80%.*Nothing checks the room/,
  };
  for (const [name, content] of Object.entries(parts)) {
    assert.match((await trip.getByRole("region", { name, exact: true }).textContent()) ?? "", content);
  }
  await trip.getByText("Facts (4)").click();
  for (const fact of [
    /Friday.*from the user.*Verified/,
    /<b>dry<\/b>.*from the model.*Suspicious/,
    /Seat 12.*rests on search/,
  ]) {
    await trip.locator(".fact-list li", { hasText: fact }).waitFor();
  }

  await button(page, "Stop").click();
  await stage(page, "Release the seat", "ready").getByText("Cancel", { exact: true }).waitFor();
  await page.getByText("Cancels the tries of “Trip to Porto”").waitFor();
  await page.locator(".stage-detail", { hasText: /Settles\d\. Hold a seat/ }).waitFor();
});

test("a finished plan becomes a playbook that is reviewed, promoted, reused and retired", async (t) => {
  let name = "";
  const model = await scriptedModel({
    think: () => [
      tag("intent", { relation: "new", summary: "Water the plants", deep: !name, playbook: name || undefined }),
    ],
    deep: () => [tag("stage_task", { goal: "Fill the <i>can</i>" }), tag("final_summary", "One step.")],
    report: () => ["Watered."],
  });
  t.after(model.close);
  const { page, service, session } = await open(t, model.settings);
  await say(page, "Water the plants");
  await planned(page);
  await button(page, "Succeed").click();
  await button(page, "Save as a draft playbook").click();
  await page.getByText("Review it under Playbooks").waitFor();
  const registry = service.client.playbooks;
  const learned = (await registry.list()).playbooks[0]?.name ?? assert.fail("no draft");

  await tab(page, "Playbooks").click();
  await page.getByRole("heading", { name: learned }).click();
  await page.locator(".playbook pre", { hasText: "Fill the <i>can</i>" }).waitFor();
  await button(page, "Run its cases").click();
  await page.locator(".playbook").getByRole("status").waitFor();
  await button(page, "Promote to Validating").dblclick();
  await button(page, "Promote to Shadow").click();
  await page.getByLabel("Share, %").fill("25");
  await button(page, "Promote to Canary").click();
  await button(page, "Promote to Active").waitFor();
  assert.equal((await registry.get(learned)).share, 0.25);
  await button(page, "Promote to Active").click();
  await page.locator('.playbook summary [data-status="active"]').waitFor();

  const fresh = await session.say("Water the garden");
  await messageWhere(session, (message) => message.generation === fresh.generation && message.kind === "final");
  name = learned;
  await say(page, "Water the plants");
  await page.getByText("reused 1").waitFor();
  await eventually("the registry's figures to be shown", async () => {
    const { hit_rate, tokens_saved } = await registry.stats();
    const figures = [`${Math.round(hit_rate * 100)}%`, tokens_saved.toLocaleString("en")];
    return (
      hit_rate > 0 && tokens_saved > 0 && isDeepStrictEqual(await page.locator("figure b").allTextContents(), figures)
    );
  });

  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Retire").click();
  await page.locator('.playbook summary [data-status="retired"]').waitFor();
  await page.getByLabel("Status", { exact: true }).selectOption("active");
  await page.getByText("No playbook matches.").waitFor();
  await tab(page, "Plan").click();
  await page.getByText(`Playbook ${learned}: reused`).waitFor();
});

test("playbooks are paged and ranked, and one whose case fails is not promoted", async (t) => {
  const { page, service } = await open(t);
  const file = (name: string, more = "") => ({
    text: `name: ${name}\ndescription: Do ${name}\nexamples: [do ${name}]\nstages: [{key: a, goal: Do it}]\n${more}`,
  });
  const chores = Array.from({ length: 50 }, (_, index) => file(`chore-${index}`));
  await service.client.playbooks.import([...chores, file("wrong", "cases: [{request: do wrong, stages: [b]}]")]);
  await service.client.playbooks.promote("chore-7", { to: "active" });
  await tab(page, "Playbooks").click();
  await button(page, "Next").click();
  await page.getByRole("heading", { name: "wrong" }).click();
  await button(page, "Promote to Validating").click();
  await page.locator(".playbook").getByRole("alert").waitFor();
  assert.equal((await service.client.playbooks.get("wrong")).status, "draft");
  await page.getByLabel("Rank for a request").fill("do chore 7");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "chore-7" }).waitFor();
  assert.deepEqual(await page.locator(".playbook h3").allTextContents(), ["chore-7"]);
});
