// Bundles the console into assets/, beside the licences of the packages that went into it.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { metafile } = await build({
  entryPoints: { console: "src/main.tsx" },
  outdir: "assets",
  bundle: true,
  minify: true,
  lineLimit: 200,
  format: "esm",
  charset: "utf8",
  target: ["chrome123", "firefox128", "safari17.5"],
  metafile: true,
});

const folders = Object.keys(metafile.inputs).flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
const notices = [...new Set(folders)].sort().map((folder) => {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  if (!file) throw new Error(`${folder} has no licence file`);
  return `== ${folder.split("node_modules/").at(-1)} ==\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
});
writeFileSync("assets/licenses.txt", notices.join("\n").replaceAll("\r\n", "\n"));
