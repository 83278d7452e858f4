import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type ChatFrame, Client, type Message, pause, type Session } from "../src/index.ts";

export const repository = fileURLToPath(new URL("../../..", import.meta.url));

/** How long a test waits for anything, on however loaded a machine. */
export const patienceMs = 60_000;

const atExit: (() => void)[] = [];
process.once("exit", () => {
  for (const cleanUp of atExit.reverse()) cleanUp();
});

/** Makes a folder that is removed when the process ends. */
export function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), "task-agent-"));
  atExit.push(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

let binary = process.env.TASK_AGENT_BINARY;

function built(): string {
  if (!binary) {
    binary = join(scratch(), "task-agent");
    execFileSync("go", ["build", "-o", binary, "./cmd/task-agent"], { cwd: repository, stdio: "inherit" });
  }
  return binary;
}

/** Serves `listener` on a free loopback port. */
export async function listen(listener?: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const close = () => new Promise<unknown>((resolve) => server.close(resolve).closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}

/** A real `task-agent serve` with a store of its own. It sees only the settings that it is given. */
export class Service {
  readonly url: string;
  readonly client: Client;
  readonly #settings: Record<string, string>;
  readonly #folder = scratch();
  #process?: ChildProcess;

  private constructor(url: string, settings: Record<string, string>) {
    this.url = url;
    this.#settings = settings;
    this.client = new Client({ url, key: settings.TASK_AGENT_API_KEY });
  }

  static async start(settings: Record<string, string> = {}): Promise<Service> {
    built();
    const port = await listen();
    await port.close();
    const service = new Service(port.url, settings);
    await service.launch();
    return service;
  }

  /** Starts the process, at the same address and with the same store each time. */
  async launch(): Promise<void> {
    const env = {
      TASK_AGENT_ADDR: new URL(this.url).host,
      TASK_AGENT_DATA_DIR: this.#folder,
      TASK_AGENT_LOG_LEVEL: "error",
    };
    const child = spawn(built(), ["serve"], {
      cwd: this.#folder,
      env: { ...env, ...this.#settings },
      stdio: ["ignore", "ignore", "inherit"],
    });
    this.#process = child;
    atExit.push(() => child.kill("SIGKILL"));
    await eventually("the service to be ready", async () => {
      if (child.exitCode !== null) throw new Error(`task-agent serve exited with ${child.exitCode}`);
      return (await fetch(`${this.url}/readyz`).catch(() => undefined))?.ok;
    });
  }

  async kill(): Promise<void> {
    if (this.#process?.kill("SIGKILL")) await once(this.#process, "exit");
  }
}

/** Polls for what has no event to wait on. */
export async function eventually<T>(what: string, probe: () => Promise<T | undefined | false>): Promise<T> {
  for (const limit = Date.now() + patienceMs; Date.now() < limit; await pause(25)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** Reads the chat from its start up to the first message that matches. */
export async function messageWhere(session: Session, matches: (message: Message) => boolean): Promise<Message> {
  const seen: ChatFrame[] = [];
  for await (const frame of session.chat({ signal: AbortSignal.timeout(patienceMs) })) {
    if (frame.type === "message" && matches(frame.message)) return frame.message;
    seen.push(frame);
  }
  throw new Error(`no such message among ${JSON.stringify(seen)}`);
}
