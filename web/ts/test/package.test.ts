import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { patienceMs, repository, Service, scratch } from "./service.ts";

test("the packed client installs, and every snippet of its page compiles and runs", async (t) => {
  const key = "operator-key-for-the-documented-snippets";
  const service = await Service.start({ TASK_AGENT_API_KEY: key });
  t.after(() => service.kill());
  const project = scratch();
  // npm's own variables would tie the new project to this workspace.
  const inherited = Object.entries(process.env).filter(([name]) => !/^npm_(config_local_prefix|package_)/.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    CLONE: repository,
    TASK_AGENT_URL: service.url,
    TASK_AGENT_API_KEY: key,
  };
  const run = async (program: string, ...args: string[]) =>
    (await promisify(execFile)(program, args, { cwd: project, env, timeout: 4 * patienceMs })).stdout;

  const page = readFileSync(join(repository, "docs/typescript.md"), "utf8");
  const blocks = [...page.matchAll(/^```(\w*)\n(.*?)^```/gms)].map(([, language, code = ""]) => ({ language, code }));
  writeFileSync(join(project, "package.json"), '{"type":"module"}');
  const programs: { name: string; prints: string[] }[] = [];
  for (const { language, code } of blocks) {
    assert.ok(language === "sh" || language === "ts", `a ${language} block would not be run`);
    if (language === "sh") {
      await run("bash", "-euc", code);
      continue;
    }
    const name = `snippet${programs.length}.ts`;
    writeFileSync(join(project, name), code);
    programs.push({ name, prints: [...code.matchAll(/\/\/ Prints: (.*)/g)].map(([, line = ""]) => line) });
  }
  assert.ok(programs.length >= 3);

  const web = join(repository, "web");
  const options = ["--noEmit", "--module", "nodenext", "--skipLibCheck", "--types", "node"];
  const typeRoots = ["--typeRoots", join(web, "node_modules/@types")];
  await run(join(web, "ts/node_modules/.bin/tsc"), ...options, ...typeRoots, ...programs.map(({ name }) => name));
  for (const { name, prints } of programs) {
    const output = await run(process.execPath, name);
    assert.notEqual(output, "", name);
    for (const line of prints) assert.ok(output.includes(line), `${name} printed ${output}`);
  }
});
