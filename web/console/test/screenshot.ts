// Stages a session with a scripted model and writes the README's picture. Given a folder, it adds other views there.
import { join } from "node:path";
import { pause } from "../../ts/src/index.ts";
import { repository, Service } from "../../ts/test/service.ts";
import { button, launch, say, stage, visit } from "./browser.ts";
import { scriptedModel, tag } from "./model.ts";

const stages = [
  { key: "dates", goal: "Find dates that suit everyone", after: [] },
  { key: "venue", goal: "Shortlist venues in Lisbon", after: ["dates"] },
  {
    key: "flights",
    goal: "Compare flights for eight",
    after: ["dates"],
    constraints: ["Under €6,000 in all"],
    completion_criteria: ["Three options with prices"],
  },
  { key: "book", goal: "Book the venue and flights", after: ["venue", "flights"] },
  { key: "invite", goal: "Send the itinerary", after: ["book"], is_final: true },
];

const model = await scriptedModel({
  async *acknowledge() {
    await pause(150);
    yield "On it.";
  },
  async *think(prompt) {
    await pause(450);
    if (!prompt.includes("offsite")) return yield tag("intent", { relation: "noop" }) + tag("reply", "Hello.");
    yield tag("intent", { relation: "new", summary: "Team offsite in Lisbon", deep: true });
    yield tag("reply", "I'll start with the calendars while I work out the rest.");
  },
  async *deep() {
    for (const each of stages) {
      await pause(500);
      yield tag("stage_task", each);
    }
    yield tag(
      "final_summary",
      "Dates come first, then **venues** and **flights** side by side. I'll book once both are settled, within your €6,000.",
    );
  },
});
const service = await Service.start(model.settings);
const { client } = service;
for (const id of ["expense-report", "weekly-review", "office-move"]) await client.session(id).say("Hello");
const browser = await launch();
const url = `${service.url}/#/lisbon-offsite`;
const { page } = await visit(browser, url, { viewport: { width: 1360, height: 740 }, deviceScaleFactor: 1.5 });
const claim = async (worker: string) => (await client.claim({ worker, wait_ms: 20_000 }))?.lease_id ?? "";

await say(page, "Plan a three-day offsite in Lisbon for the eight of us in May, under €6,000.");
const dates = await claim("calendar");
await pause(900);
await client.report(dates, { outcome: "success", feedback_text: "12 to 14 May suits all eight." });
const venue = await claim("research");
await page.locator(".message.final").waitFor();
await client.report(venue, {
  outcome: "blocked",
  feedback_text: "Would you rather be in the old town or by the beach?",
});
await stage(page, "Shortlist", "blocked").waitFor();
await button(page, "Answer").waitFor();
await page.screenshot({ path: join(repository, "docs/images/console.png"), animations: "disabled" });

const folder = process.argv[2];
if (folder) {
  const desk = { viewport: { width: 1360, height: 860 } };
  const phone = { viewport: { width: 375, height: 740 } };
  const views = [
    ["timeline", url, { ...desk, colorScheme: "dark" }],
    ["journal", url, { ...desk, locale: "zh-CN" }],
    ["plan", `${service.url}/#/empty`, desk],
    ["chat", url, { ...phone, colorScheme: "dark", locale: "zh-CN" }],
    ["plan", url, phone],
  ] as const;
  for (const [index, [tab, address, options]] of views.entries()) {
    const view = await visit(browser, address, options);
    await view.page.locator(`#tab-${tab}`).click();
    await pause(1500);
    await view.page.screenshot({ path: join(folder, `${index}-${tab}.png`) });
  }
}
await browser.close();
await service.kill();
await model.close();
