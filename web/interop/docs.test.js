import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { promisify } from "node:util";
import { serve } from "./service.js";

const page = await readFile(new URL("../../docs/protocols.md", import.meta.url), "utf8");
const snippets = [...page.matchAll(/^```(\w+)\r?\n(.*?)^```/gms)];
const runners = { js: [process.execPath, "--input-type=module", "-e"], sh: ["sh", "-ec"] };
const outputs = [/active.*desk.*active.*floor/is, /active.*desk.*active.*floor/is, /"lease_id"/];

test("the snippets of docs/protocols.md run in order, on a server with no settings", async (t) => {
  const { url } = await serve(t);
  assert.equal(snippets.length, outputs.length);
  for (const [i, [, language, code]] of snippets.entries()) {
    const [program, ...flags] = runners[language];
    const source = code.replaceAll("http://127.0.0.1:8080", url);
    const { stdout } = await promisify(execFile)(program, [...flags, source], { cwd: import.meta.dirname });
    assert.match(stdout, outputs[i]);
  }
});
