import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { patienceMs } from "../../ts/test/service.ts";

export function launch(): Promise<Browser> {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("put chromium on PATH, or its path in CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Opens a page in a new profile. `problems` collects script errors, policy violations and requests that go elsewhere. */
export async function visit(browser: Browser, url: string, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, locale: "en-GB", ...options });
  context.setDefaultTimeout(patienceMs);
  const problems: string[] = [];
  context.on("weberror", (error) => problems.push(String(error.error())));
  context.on(
    "console",
    (message) => /Content Security Policy|Trusted/.test(message.text()) && problems.push(message.text()),
  );
  context.on("request", (request) => !request.url().startsWith(new URL(url).origin) && problems.push(request.url()));
  const page = await context.newPage();
  await page.goto(url);
  return { page, context, problems };
}

export const composer = (page: Page) => page.locator(".composer textarea");

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });

export const tab = (page: Page, name: string) => page.getByRole("tab", { name, exact: true });

export async function say(page: Page, text: string): Promise<void> {
  await composer(page).fill(text);
  await composer(page).press("Enter");
  await page.waitForFunction(() => document.querySelector("textarea")?.value === "");
}

/** A turn's last message, once it is stored. A draft that is still streaming has the same classes, but no `data-seq`. */
export const final = (page: Page, hasText?: string) => page.locator("[data-seq].final", { hasText });

/** Waits until the first plan is whole. Until then its controls move, and a click can miss. */
export async function planned(page: Page): Promise<void> {
  await page.locator(".graph .stage").first().waitFor();
  await page.locator(".planning").waitFor({ state: "detached" });
}

/** The card of a stage in the plan's graph. */
export const stage = (page: Page, goal: string, status: string) =>
  page.locator(`.graph .stage[data-status="${status}"]`, { hasText: goal });
