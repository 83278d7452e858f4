import assert from "node:assert/strict";
import { after, before, type TestContext } from "node:test";
import type { Browser, BrowserContextOptions } from "playwright-core";
import { Service } from "../../ts/test/service.ts";
import { launch, visit } from "./browser.ts";

let browser: Browser;
before(async () => {
  browser = await launch();
});
after(() => browser.close());

/** Starts a service and opens its console. The test fails if the page meets a problem. */
export async function open(t: TestContext, settings: Record<string, string> = {}, options?: BrowserContextOptions) {
  const service = await Service.start(settings);
  t.after(() => service.kill());
  const { page, context, problems } = await visit(browser, `${service.url}/#/demo`, options);
  t.after(async () => {
    await context.close();
    assert.deepEqual(problems, []);
  });
  return { service, session: service.client.session("demo"), page, context };
}
