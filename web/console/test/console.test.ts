import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { eventually, messageWhere, patienceMs } from "../../ts/test/service.ts";
import { button, composer, final, planned, say, stage, tab } from "./browser.ts";
import { fillSession } from "./long-session.ts";
import { scriptedModel, tag } from "./model.ts";
import { open } from "./open.ts";

const transcript = (page: Page) => page.locator("[data-seq] .markdown, .message.user").allTextContents();

test("ask, watch the plan, fail a stage, change of mind, reload and finish", async (t) => {
  const { page, context, session } = await open(t);
  await page.getByText("Offline planner:").waitFor();
  await say(page, "Book a flight to Paris, then reserve a hotel in Paris, then pack my bags");
  await planned(page);
  await stage(page, "flight to Paris", "ready").waitFor();
  await stage(page, "Pack my bags", "queued").waitFor();
  assert.equal(await page.locator(".graph > svg path").count(), 2);

  await page.getByLabel("Result, reason or question").fill("Sold out");
  await button(page, "Fail").click();
  await page.locator('[data-reason="stage_failed"]', { hasText: "Sold out" }).waitFor();
  await page.locator(".retired .stage", { hasText: "flight to Paris" }).waitFor();
  await stage(page, "flight to Paris", "ready").waitFor();

  await say(page, "Rome instead of Paris");
  await stage(page, "flight to Rome", "ready").waitFor();
  await final(page, "hotel in Rome").waitFor();
  const beforeReload = await transcript(page);
  await composer(page).fill("not sent yet");
  await page.reload();
  await stage(page, "flight to Rome", "ready").waitFor();
  await final(page, "hotel in Rome").waitFor();
  assert.deepEqual(await transcript(page), beforeReload);
  assert.equal(await composer(page).inputValue(), "not sent yet");

  const second = await context.newPage();
  await second.goto(page.url());
  for (const goal of ["flight to Rome", "hotel in Rome", "Pack my bags"]) {
    await stage(page, goal, "ready").waitFor();
    await button(page, "Succeed").click();
  }
  for (const each of [page, second]) await each.locator('.message[data-outcome="completed"]').waitFor();
  await page.locator('[data-intent="completed"]').getByText("3 of 3 done").waitFor();
  assert.deepEqual(await transcript(second), await transcript(page));
  assert.equal((await transcript(page)).length, (await session.page("messages")).last);

  await tab(page, "Timeline").click();
  for (const name of ["Acknowledge", "Think", "Deep plan", "Pack my bags"]) {
    await page.locator(".lane-name", { hasText: name }).first().waitFor();
  }
  await tab(page, "Journal").click();
  await page.getByLabel("Filter by type or content").fill("task.superseded");
  await page.locator(".journal summary").first().click();
  await page.locator(".journal pre", { hasText: '"status": "superseded"' }).waitFor();
});

test("questions and approvals are settled in place, and a stage is taken over", async (t) => {
  const { page, service, session } = await open(t);
  const claim = async () =>
    (await service.client.claim({ worker: "robot", wait_ms: patienceMs })) ?? assert.fail("no task");
  await say(page, "Sort the mail, then pay the rent");
  await planned(page);
  await page.getByLabel("Result, reason or question").fill("By date or by sender?");
  await button(page, "Block").click();
  await page.getByLabel("Your answer").fill("By date");
  await page.getByLabel("Your answer").press("Enter");
  await page.getByText("No longer waiting").waitFor();
  const sorting = await claim();
  assert.equal(sorting.answer, "By date");

  await button(page, "Take over").click();
  await button(page, "Succeed").click();
  await assert.rejects(service.client.heartbeat(sorting.lease_id), { code: "lease_lost" });

  await button(page, "Approve").click();
  const paying = await claim();
  assert.equal(paying.handoff.task.goal, "Pay the rent");
  const approval = { action: "transfer", args: { euros: 900 } };
  await service.client.report(paying.lease_id, { outcome: "blocked", feedback_text: "Send it?", approval });
  const request = page.locator('[data-reason="approval"]', { hasText: '"euros": 900' });
  await request.waitFor();
  await page.reload();
  await request.getByRole("button", { name: "Decline" }).waitFor();
  assert.equal(await button(page, "Approve").count(), 1, "only the latest request can be approved");
  const sent = page.waitForRequest("**/approve");
  await button(page, "Decline").click();
  const asked = await messageWhere(session, ({ payload }) => payload.action === "transfer");
  assert.equal((await sent).postDataJSON().message_id, asked.message_id);
  await eventually("the refusal", async () => {
    const task = (await session.board()).tasks.find(({ task_id }) => task_id === paying.handoff.task.task_id);
    return task && !task.waiting && task.status !== "active";
  });
});

test("text streams as Markdown, markup stays text, and Stop stops", async (t) => {
  const markup = [
    '<img src="/picture" onerror="document.title=1"><script>document.title=2</script>',
    "[one](javascript:document.title=3) [two](JaVa&#115;cript:document.title=4) <javascript:document.title=5>",
    "[three](data:text/html,hello) ![picture](http://127.0.0.1:1/picture.png)",
  ].join("\n\n");
  const rest = Promise.withResolvers<void>();
  const model = await scriptedModel({
    async *think(prompt) {
      if (prompt.includes("Plan the party"))
        return yield tag("intent", { relation: "new", summary: markup, deep: true });
      yield `${tag("intent", { relation: "noop" })}<reply>Some **bold** text &amp; more `;
      await rest.promise;
      yield `and [a link](https://example.com/).\n\n${markup}\n\n| a | b |\n|--|--:|\n| 1 | 2 |\n\n${"*".repeat(4000)}deep${"*".repeat(4000)}</reply>`;
    },
    async *deep() {
      yield tag("stage_task", { goal: markup });
      await new Promise(() => {});
    },
  });
  t.after(model.close);
  const { page } = await open(t, model.settings);
  await say(page, markup);
  await page.locator(".streaming strong", { hasText: "bold" }).waitFor();
  await page.reload();
  await page.locator(".streaming", { hasText: "Some bold text & more" }).waitFor();
  rest.resolve();
  const reply = final(page);
  await reply.locator("td", { hasText: "2" }).waitFor();
  assert.equal(await page.locator(".streaming").count(), 0);
  assert.equal(await page.locator(".message.user").textContent(), markup);
  for (const literal of ["<script>document.title=2</script>", "[one](javascript:document.title=3)", "deep"]) {
    assert.ok((await reply.textContent())?.includes(literal), literal);
  }
  const links = await page.locator("main a").evaluateAll((all) => all.map((link) => link.getAttribute("href")));
  assert.deepEqual(links, ["https://example.com/", "http://127.0.0.1:1/picture.png"]);

  await say(page, "Plan the party");
  await stage(page, "<img src=", "ready").waitFor();
  await page.getByText("Planning more stages").waitFor();
  assert.equal(await page.locator("main img, main script").count(), 0);
  assert.equal(await page.title(), "demo · task-agent");
  assert.equal(await page.getByText("Offline planner:").count(), 0);
  await button(page, "Stop").click();
  await stage(page, "<img src=", "cancelled").waitFor();
  await button(page, "Stop").waitFor({ state: "detached" });
});

test("in Chinese on a phone, Enter does not send while composing", async (t) => {
  const phone = { locale: "zh-CN", colorScheme: "dark", viewport: { width: 360, height: 740 } } as const;
  const { page, context, session } = await open(t, {}, phone);
  await composer(page).focus();
  const devtools = await context.newCDPSession(page);
  await devtools.send("Input.imeSetComposition", { text: "saodi", selectionStart: 5, selectionEnd: 5 });
  await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
  await devtools.send("Input.insertText", { text: "先扫地再拖地" });
  // Safari's order: the composition has ended when its Enter arrives.
  await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 229 });
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.insertText("谢谢");
  await page.keyboard.press("Enter");
  await final(page).waitFor();
  const said = (await session.page("messages")).entries.flatMap((frame) =>
    frame.type === "user" ? frame.event.payload : [],
  );
  assert.deepEqual(said, [{ speaker: "user", text: "先扫地再拖地\n谢谢" }]);

  await tab(page, "对话").focus();
  for (const name of ["计划", "时间线", "日志", "剧本"]) {
    await page.keyboard.press("ArrowRight");
    await page.getByRole("tabpanel", { name }).waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, name);
  }
  await button(page, "会话").click();
  await button(page, "切换到浅色主题").click();
  await button(page, "English").click();
  await page.reload();
  await tab(page, "Timeline").waitFor();
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(255, 255, 255)");
});

test("sign-in takes only the operator key, and sessions are listed and erased", async (t) => {
  const keys = {
    TASK_AGENT_API_KEY: "operator-key-for-the-console-tests",
    TASK_AGENT_WORKER_KEY: "worker-key-for-the-console-tests",
  };
  const { page, service } = await open(t, keys);
  await service.client.session("other").say("hello from elsewhere");
  for (const key of ["wrong", keys.TASK_AGENT_WORKER_KEY]) {
    await page.getByLabel("Operator key").fill(key);
    await page.keyboard.press("Enter");
    await page.getByText("That is not the operator key.").waitFor();
    await page.reload();
  }
  await page.getByLabel("Operator key").fill(keys.TASK_AGENT_API_KEY);
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "other" }).click();
  await page.reload();
  const greeting = page.locator(".message.user", { hasText: "hello from elsewhere" });
  await greeting.waitFor();

  await service.client.session("other").delete();
  await greeting.waitFor({ state: "detached" });
  await say(page, "hello again");
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Delete this session").click();
  await page.waitForURL(/#\/chat-/);
  assert.deepEqual(await service.client.sessions(), []);
  await button(page, "Sign out").click();
  await page.reload();
  await page.getByLabel("Operator key").waitFor();
});

test("what is typed while the service is away is kept, and sent once", async (t) => {
  const { page, service } = await open(t);
  await say(page, "hello");
  await final(page).waitFor();
  await service.kill();
  await page.getByText("Reconnecting").waitFor();
  await composer(page).fill("thanks");
  await composer(page).press("Enter");
  await page.locator(".composer").getByRole("alert").waitFor();
  await service.launch();
  await composer(page).press("Enter");
  await final(page).nth(1).waitFor();
  assert.deepEqual(await page.locator(".message.user").allTextContents(), ["hello", "thanks"]);
});

test("a long session opens at its end, and earlier pages load without moving the view", async (t) => {
  const { page, session } = await open(t);
  await page.goto("about:blank");
  const last = await fillSession(session, 400);
  await page.goBack();
  await page.locator(`[data-seq="${last}"]`).waitFor();
  assert.ok((await page.locator("[data-seq]").count()) <= 100);
  const earlierIntent = page.locator(".intent").nth(3);
  await earlierIntent.locator("summary").click();
  await earlierIntent.locator(".graph").waitFor();
  for (let first = last; first > 1;) {
    const before = await page
      .locator("[data-seq]")
      .first()
      .evaluate((top) => {
        top.scrollIntoView();
        return { seq: Number(top.dataset.seq), y: top.getBoundingClientRect().y };
      });
    first = before.seq;
    if (first === 1) break;
    await page.locator(`[data-seq="${first - 1}"]`).waitFor({ state: "attached" });
    const box = await page.locator(`[data-seq="${first}"]`).boundingBox();
    assert.ok(Math.abs((box?.y ?? 0) - before.y) < 20, `message ${first} moved from ${before.y} to ${box?.y}`);
  }
  const shown = await page.locator("[data-seq]").evaluateAll((all) => all.map((each) => Number(each.dataset.seq)));
  assert.deepEqual(
    shown,
    Array.from({ length: last }, (_, index) => index + 1),
  );
});

test("new messages leave a reader in place, and a hidden tab catches up", async (t) => {
  const { page, session } = await open(t);
  const last = await fillSession(session, 40);
  await page.locator(`[data-seq="${last}"]`).waitFor();
  const read = page.locator('[data-seq="5"]');
  await read.evaluate((message) => message.scrollIntoView());
  await button(page, "Go to the latest message").waitFor();
  const before = (await read.boundingBox())?.y ?? Number.NaN;
  const setHidden = (value: boolean) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);

  const released = page.waitForEvent("requestfailed", (request) => request.url().includes("/chat"));
  await setHidden(true);
  await released;
  await session.say("Water the plants");
  await setHidden(false);
  const summary = final(page, "Water the plants");
  await summary.waitFor();
  assert.equal((await transcript(page)).length, Number(await summary.getAttribute("data-seq")));
  assert.ok(Math.abs(((await read.boundingBox())?.y ?? 0) - before) < 2);

  await button(page, "Go to the latest message").click();
  await session.say("Feed the cat");
  await final(page, "Feed the cat").waitFor();
  assert.equal(await page.locator(".scroller").evaluate((scroller) => scroller.scrollTop), 0);
});
