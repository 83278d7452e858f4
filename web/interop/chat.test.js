import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { AGUI, AISDK } from "./clients.js";
import { never, ruling, stage, stageSession } from "./service.js";

const { deepEqual, equal, match, ok, rejects } = assert;

// The AG-UI client mends or drops what it does not expect, and only warns.
console.warn = (...words) => assert.fail(words.join(" "));

for (const Client of [AGUI, AISDK]) {
  const scenario = (name, play, query) =>
    test(name, { timeout: 90_000 }, async (t) => {
      const session = await stageSession(t);
      await play(session, new Client(session, query), t);
    });

  describe(Client.name, () => {
    scenario("an answer streams, and only new history is heard", async (session, client) => {
      session.replies.acknowledge.push(["One moment."]);
      session.replies.think.push([
        () => client.sees("One moment."),
        `${ruling("noop")}<reply>Hello `,
        () => client.sees("Hello"),
        "世界\n\ndata: x</reply>",
      ]);
      equal(await client.say("hi"), "answered");
      session.willAnswer("Again.");
      equal(await client.say("hi"), "answered");
      deepEqual(client.texts(), ["One moment.", "Hello 世界\n\ndata: x", "Again."]);
      deepEqual(await session.heard(), ["hi", "hi"]);
    });

    scenario("a plan ends at its summary, and is followed to its end", async (session, client) => {
      session.willPlan([stage("desk"), stage("floor")]);
      equal(await client.say("tidy"), "planned");
      deepEqual(client.statuses(), ["desk:active", "floor:active"]);
      deepEqual(client.cards()[1].after, ["desk"]);
      const followed = client.follow();
      await session.work();
      await client.until(() => client.statuses()[0] === "desk:completed");
      await session.work();
      equal(await followed, "completed");
      deepEqual(client.statuses(), ["desk:completed", "floor:completed"]);
      deepEqual(client.texts(), ["Planned.", "All done."]);
      deepEqual(await session.heard(), ["tidy"]);
    });

    scenario(
      "until=done carries the whole of the work, through a failed stage",
      async (session, client) => {
        session.willPlan([stage("desk")]);
        session.replies.deep.push([stage("shelf"), "<final_summary>Another way.</final_summary>"]);
        const said = client.say("tidy");
        await client.sees("Planned.");
        await session.work({ outcome: "failed", feedback_text: "stuck" });
        await session.work();
        equal(await said, "completed");
        equal(client.statuses().at(-1), "shelf:completed");
        match(client.texts().join("|"), /^Planned\.\|.*stuck.*\|Another way\.\|All done\.$/);
      },
      "?until=done",
    );

    scenario(
      "following ends when an intent does so without a further message",
      async (session, client) => {
        session.replies.think.push([ruling("new", true)]);
        session.replies.deep.push(["<final_summary>No need.</final_summary>", () => session.stored("No need.")]);
        equal(await client.say("tidy"), "answered");
      },
      "?until=done",
    );

    scenario("what came between requests arrives once, with the next", async (session, client) => {
      session.willPlan([stage("desk")]);
      await client.say("tidy");
      await session.work();
      await session.stored("All done.");
      session.willAnswer("Welcome.");
      equal(await client.say("thanks"), "answered");
      await client.follow();
      session.willAnswer("Bye.");
      await client.say("bye");
      deepEqual(client.texts(), ["Planned.", "All done.", "Welcome.", "Bye."]);
      deepEqual(client.statuses(), ["desk:completed"]);
    });

    scenario("a model fault is an error, and regenerating tries again", async (session, client) => {
      session.replies.think.push(401, 401);
      match(await client.say("hi"), /^error: .*key/);
      match(await client.regenerate(), /^error: .*key/);
      session.willAnswer("Back.");
      equal(await client.regenerate(), "answered");
      deepEqual(client.texts(), ["Back."]);
    });

    scenario("regenerating an answer replays it, and an edit is a new message", async (session, client) => {
      for (const word of ["One.", "Two."]) {
        session.willAnswer(word);
        await client.say(`say ${word}`);
      }
      equal(await client.regenerate(), "answered");
      deepEqual(client.texts(), ["One.", "Two."]);
      session.willAnswer("Three.");
      equal(await client.edit("say Three."), "answered");
      deepEqual(client.texts(), ["One.", "Three."]);
      deepEqual(await session.heard(), ["say One.", "say Two.", "say Three."]);
    });

    scenario("a cancellation withdraws unfinished text and keeps the rest", async (session, client) => {
      session.replies.think.push([ruling("new", true), "<reply>On it.</reply>"]);
      session.replies.deep.push([() => client.sees("On it."), stage("desk"), "<final_summary>Half a ", never]);
      const said = client.say("tidy");
      await client.sees("Half a");
      await session.work();
      await client.until(() => client.statuses()[0] === "desk:completed");
      await session.call("POST", "S/cancel");
      equal(await said, "cancelled");
      match(client.texts().join("|"), /^On it\.\|[^|]*Tidy up[^|]*$/);
      deepEqual(client.statuses(), ["desk:completed"]);
    });

    scenario("a change of mind supersedes the cards, and a stop cancels them", async (session, client) => {
      session.willPlan([stage("desk")]);
      await client.say("tidy");
      session.willPlan([stage("tea")], "replace");
      equal(await client.say("no, make tea"), "planned");
      deepEqual(client.statuses(), ["desk:superseded", "tea:active"]);
      session.replies.think.push([ruling("cancel"), "<reply>Stopped.</reply>"]);
      equal(await client.say("stop"), "cancelled");
      deepEqual(client.statuses(), ["desk:superseded", "tea:cancelled"]);
    });

    scenario("an abort cancels nothing, and the text is taken up where it was", async (session, client) => {
      const rest = Promise.withResolvers();
      session.willAnswer("First half, ", rest.promise, "second half.");
      const said = client.say("hi");
      await client.sees("First half");
      await client.abort();
      await said;
      const followed = client.follow();
      rest.resolve();
      equal(await followed, "answered");
      deepEqual(client.texts(), ["First half, second half."]);
      deepEqual(await session.heard(), ["hi"]);
    });

    scenario("merged windows end both responses", async (session, client) => {
      const thinking = Promise.withResolvers();
      session.replies.think.push([thinking.resolve, never]);
      session.willAnswer("Both.");
      const first = client.say("one");
      await thinking.promise;
      const other = new Client(session);
      deepEqual(await Promise.all([first, other.say("two")]), ["answered", "answered"]);
      deepEqual([client.texts(), other.texts()], [["Both."], ["Both."]]);
    });

    scenario("another tab's answer does not end a plan that is being written", async (session, client) => {
      session.willPlan([stage("desk"), () => client.sees("Noon."), stage("floor")]);
      const said = client.say("tidy");
      await client.until(() => client.cards().length > 0);
      session.willAnswer("Noon.");
      await new Client(session).say("time?");
      equal(await said, "planned");
      equal(client.cards().length, 2);
    });

    scenario("an approval waits through other talk, and then lets the stage run", async (session, client) => {
      session.willPlan([stage("pay", { risk: "high" })]);
      equal(await client.say("pay"), "asks");
      session.willAnswer("Ten euros.");
      equal(await client.say("how much?"), "asks");
      equal(await session.call("POST", "/v1/handoffs/claim", { worker: "early" }), null);
      const approved = client.reply({ approved: true });
      ok((await session.work()).stage.approved);
      equal(await approved, "completed");
      deepEqual(client.statuses(), ["pay:completed"]);
      deepEqual(client.asks(), []);
    });

    scenario("a refusal cancels the stage and those after it", async (session, client) => {
      session.willPlan([stage("pay", { risk: "high" }), stage("file")]);
      await client.say("pay");
      equal(await client.reply({ approved: false }), "cancelled");
      deepEqual(client.statuses(), ["pay:cancelled", "file:cancelled"]);
    });

    scenario("an approval counts only for the call that was shown", async (session, client) => {
      const wants = (path) => ({ outcome: "blocked", feedback_text: "?", approval: { action: "rm", args: { path } } });
      session.willPlan([stage("clean")]);
      await client.say("clean");
      await session.work(wants("draft"));
      equal(await client.follow(), "asks");
      const [{ task_id, args }] = client.asks();
      deepEqual(args, { path: "draft" });
      await session.call("POST", "S/approve", { task_id, approved: true });
      await session.work(wants("thesis"));
      equal(await client.reply({ approved: true }), "asks");
      deepEqual(client.asks(), [{ task_id, text: "?", action: "rm", args: { path: "thesis" } }]);
      equal((await session.call("GET", "S")).tasks[0].waiting, "approval");
    });

    scenario("a question is answered", async (session, client) => {
      session.willPlan([stage("paint")]);
      await client.say("paint");
      const followed = client.follow();
      await session.work({ outcome: "blocked", feedback_text: "Which colour?" });
      equal(await followed, "asks");
      equal(client.asks()[0].text, "Which colour?");
      const answered = client.reply({ text: "Blue" });
      equal((await session.work()).answer, "Blue");
      equal(await answered, "completed");
      session.willAnswer("Welcome.");
      await client.say("thanks");
      deepEqual(await session.heard(), ["paint", "Blue", "thanks"]);
      deepEqual(client.texts(), ["Planned.", "Which colour?", "All done.", "Welcome."]);
    });

    scenario(
      "a stopped plan stays cancelled when its tries have been undone",
      async (session, client) => {
        const settlements = { confirm: { goal: "Pay" }, cancel: { goal: "Release" } };
        session.willPlan([stage("seat", settlements), stage("room", settlements)]);
        const said = client.say("book");
        await client.sees("Planned.");
        await session.work();
        await session.call("POST", "S/cancel");
        equal((await session.work()).stage.phase, "cancel");
        equal(await said, "cancelled");
        equal(client.statuses().at(-1), "seat.cancel:completed");
      },
      "?until=done",
    );

    scenario(
      "a child intent is followed to its parent's end",
      async (session, client) => {
        session.willPlan([stage("van"), stage("pack", { expand: true })]);
        session.replies.deep.push([stage("books"), "<final_summary>Books first.</final_summary>"]);
        const said = client.say("move");
        await session.work();
        await session.work();
        equal(await said, "completed");
        deepEqual(client.statuses(), ["van:completed", "books:completed", "pack:completed"]);
      },
      "?until=done",
    );

    scenario("a chat goes on when its history is over 1 MiB", async (session, client) => {
      for (let turn = 0; turn < 19; turn++) {
        session.willAnswer("Noted.");
        equal(await client.say(`${turn} ${"word ".repeat(12_000)}`), "answered");
      }
      equal(client.texts().length, 19);
    });

    scenario("a refused message does not block the next", async (session, client, t) => {
      t.mock.method(console, "error", () => {});
      await rejects(client.say("x".repeat(70_000)), /messages\[0\].*64 KiB/);
      session.willAnswer("Yes.");
      equal(await client.say("short"), "answered");
      deepEqual(await session.heard(), ["short"]);
    });

    scenario("a token works in its own session only", async (session, _, t) => {
      t.mock.method(console, "error", () => {});
      await rejects(new Client({ ...session, id: "another" }).say("hi"), /another session/);
    });

    scenario("a node that stops ends the response with an error", async (session, client) => {
      session.willAnswer("Half a ", never);
      const said = client.say("hi");
      await client.sees("Half a");
      await session.stop();
      match(await said, /^error: .*cut short/);
      deepEqual(client.texts(), []);
    });
  });
}

test("AISDK resumes after a reload into the same message, whose cards update in place", async (t) => {
  const session = await stageSession(t);
  const before = new AISDK(session);
  equal(await before.chat.transport.reconnectToStream({ chatId: session.id }), null);
  session.willPlan([stage("desk")]);
  await before.say("tidy");
  await session.work();
  const after = new AISDK(session, "", JSON.parse(JSON.stringify(before.chat.messages)));
  equal(await after.follow(), "completed");
  equal(after.chat.messages.length, 2);
  deepEqual(
    after.parts("data-stage").map((part) => part.data.status),
    ["completed"],
  );
});
