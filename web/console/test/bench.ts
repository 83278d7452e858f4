// Measures how a 5,000-message session opens and scrolls, beside a short one in the same run.
import { loadavg } from "node:os";
import type { Page } from "playwright-core";
import { Service } from "../../ts/test/service.ts";
import { launch, visit } from "./browser.ts";
import { fillSession } from "./long-session.ts";

interface Opening {
  ms: number;
  cpuMs: number;
}

const runs = 9;
const service = await Service.start({ TASK_AGENT_WINDOWS_PER_SECOND: "10000" });
const lengths = {
  short: await fillSession(service.client.session("short"), 50),
  long: await fillSession(service.client.session("long"), 5000),
};
const browser = await launch();

const percentile = (values: number[], share: number) =>
  Math.round(values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)] ?? Number.NaN);

/** Starts to count the CPU time of the page's main thread, which other load on the machine hardly changes. */
async function cpuMeter(page: Page): Promise<() => Promise<number>> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  return async () => {
    const { metrics } = await devtools.send("Performance.getMetrics");
    return 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? Number.NaN);
  };
}

/** From the start of navigation, with an empty cache, to the frame after the newest message and the plan appear. */
async function timeOpening(id: keyof typeof lengths): Promise<Opening> {
  const { page, context } = await visit(browser, "about:blank");
  await page.addInitScript(`window.opened = new Promise((resolve) => new MutationObserver(() => {
    if (!document.querySelector('[data-seq="${lengths[id]}"]') || !document.querySelector(".intent")) return;
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  }).observe(document, { childList: true, subtree: true }))`);
  const cpuMs = await cpuMeter(page);
  await page.goto(`${service.url}/#/${id}`);
  const opening = { ms: await page.evaluate<number>("window.opened"), cpuMs: await cpuMs() };
  await context.close();
  return opening;
}

/** Scrolls from the newest message to the first, 200 pixels a frame, and returns each frame's duration. */
function scrollToStart(page: Page): Promise<number[]> {
  return page.evaluate(async () => {
    const scroller = document.querySelector(".scroller") as HTMLElement;
    const durations: number[] = [];
    let previous = await new Promise(requestAnimationFrame);
    while (document.querySelector(".scroller .load-earlier")) {
      scroller.scrollBy(0, -200);
      const now = await new Promise(requestAnimationFrame);
      durations.push(now - previous);
      previous = now;
    }
    return durations;
  });
}

const openings = { short: [] as Opening[], long: [] as Opening[] };
for (let run = 0; run < runs; run++) {
  for (const id of ["short", "long"] as const) openings[id].push(await timeOpening(id));
}
for (const id of ["short", "long"] as const) {
  const [wall, cpu] = [openings[id].map(({ ms }) => ms), openings[id].map(({ cpuMs }) => cpuMs)];
  console.log(
    `open ${lengths[id]} messages: median ${percentile(wall, 0.5)} ms, slowest ${percentile(wall, 1)} ms, CPU ${percentile(cpu, 0.5)} ms`,
  );
}
const { page } = await visit(browser, `${service.url}/#/long`);
await page.locator(`[data-seq="${lengths.long}"]`).waitFor();
const scrollCpuMs = await cpuMeter(page);
const frames = await scrollToStart(page);
const cpuPerFrame = ((await scrollCpuMs()) / frames.length).toFixed(1);
console.log(
  `scroll, ${frames.length} frames: median ${percentile(frames, 0.5)} ms, p95 ${percentile(frames, 0.95)} ms, CPU ${cpuPerFrame} ms a frame`,
);
console.log(`load average ${loadavg()[0]}`);
await browser.close();
await service.kill();
