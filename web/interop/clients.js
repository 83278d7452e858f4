// The two real clients behind one small interface, so that what the protocols share is tested once.
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { HttpAgent } from "@ag-ui/client";
import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from "ai";

class Client {
  changes = new EventEmitter();

  async until(holds) {
    while (!holds()) await once(this.changes, "change");
  }

  sees(text) {
    return this.until(() => this.texts().some((shown) => shown.includes(text)));
  }

  statuses() {
    return this.cards().map((card) => `${card.key}:${card.status}`);
  }
}

export class AGUI extends Client {
  constructor(session, query = "") {
    super();
    const { url, id, headers } = session;
    this.agent = new HttpAgent({ url: `${url}/v1/ag-ui${query}`, threadId: id, headers });
    this.agent.subscribe({ onMessagesChanged: () => void this.changes.emit("change") });
  }

  /** Resolves to the run's outcome or error. It rejects if the client's verifier does. */
  async run(resume) {
    let ending;
    resume ??= this.agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" }));
    await this.agent.runAgent(
      { resume },
      {
        onRunFinishedEvent({ event }) {
          ending = event.outcome?.type === "interrupt" ? "asks" : (event.outcome?.type ?? event.result?.outcome);
        },
        onRunErrorEvent({ event }) {
          ending = `error: ${event.message}`;
        },
      },
    );
    return ending;
  }

  say(content) {
    this.agent.addMessage({ id: randomUUID(), role: "user", content });
    return this.run();
  }

  follow() {
    return this.run();
  }

  regenerate(content) {
    const last = this.agent.messages.findLastIndex((message) => message.role === "user");
    const user = this.agent.messages[last];
    this.agent.setMessages([...this.agent.messages.slice(0, last), { ...user, content: content ?? user.content }]);
    return this.run();
  }

  edit(content) {
    return this.regenerate(content);
  }

  reply(payload) {
    return this.run([{ interruptId: this.agent.pendingInterrupts[0].id, status: "resolved", payload }]);
  }

  abort() {
    this.agent.abortRun();
  }

  texts() {
    return this.agent.messages.filter((message) => message.role === "assistant").map((message) => message.content);
  }

  cards() {
    return this.agent.messages.filter((message) => message.activityType === "stage").map(({ content }) => content);
  }

  asks() {
    return this.agent.pendingInterrupts.map((interrupt) => interrupt.metadata.taskAgent);
  }
}

// What useChat is built on, with its state in plain memory.
class Chat extends AbstractChat {}

export class AISDK extends Client {
  constructor(session, query = "", messages = []) {
    super();
    const changed = () => this.changes.emit("change");
    this.chat = new Chat({
      id: session.id,
      transport: new DefaultChatTransport({ api: `${session.url}/v1/ai-sdk${query}`, headers: session.headers }),
      sendAutomaticallyWhen: (chat) =>
        lastAssistantMessageIsCompleteWithApprovalResponses(chat) || lastAssistantMessageIsCompleteWithToolCalls(chat),
      onFinish: (finish) => this.changes.emit("finish", finish),
      state: {
        status: "ready",
        messages,
        snapshot: structuredClone,
        pushMessage(message) {
          this.replaceMessage(this.messages.length, message);
        },
        replaceMessage(index, message) {
          this.messages = this.messages.toSpliced(index, 1, structuredClone(message));
          changed();
        },
      },
    });
  }

  async run(start) {
    const [[{ message, finishReason }]] = await Promise.all([once(this.changes, "finish"), start()]);
    if (this.chat.error?.statusCode) throw this.chat.error;
    if (this.chat.error) return `error: ${this.chat.error.message}`;
    return finishReason === "tool-calls" ? "asks" : message.metadata?.outcome;
  }

  say(text) {
    return this.run(() => this.chat.sendMessage({ text }));
  }

  follow() {
    return this.run(() => this.chat.resumeStream());
  }

  regenerate() {
    return this.run(() => this.chat.regenerate());
  }

  edit(text) {
    const messageId = this.chat.messages.findLast((message) => message.role === "user").id;
    return this.run(() => this.chat.sendMessage({ text, messageId }));
  }

  reply({ approved, text }) {
    const [{ toolCallId, approval }] = this.waiting();
    return this.run(() =>
      approval
        ? this.chat.addToolApprovalResponse({ id: approval.id, approved })
        : this.chat.addToolOutput({ tool: "question", toolCallId, output: text }),
    );
  }

  abort() {
    return this.chat.stop();
  }

  parts(type) {
    return this.chat.messages
      .filter((message) => message.role === "assistant")
      .flatMap((message) => message.parts.filter((part) => part.type === type));
  }

  texts() {
    return this.parts("text").map((part) => part.text);
  }

  cards() {
    return [...new Map(this.parts("data-stage").map((part) => [part.id, part.data])).values()];
  }

  waiting() {
    return this.chat.lastMessage.parts.filter((part) => ["approval-requested", "input-available"].includes(part.state));
  }

  asks() {
    return this.waiting().map((part) => part.input);
  }
}
