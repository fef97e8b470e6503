// Builds dist/ from the sources and the wire schema. With --check it fails if dist/ is stale.

import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";

import { build } from "esbuild";

process.chdir(import.meta.dirname);
const plugin = { local: "node_modules/.bin/protoc-gen-es", out: "generated", opt: "target=ts" };
const template = JSON.stringify({ version: "v2", plugins: [plugin] });
execFileSync("node_modules/.bin/buf", [
  "generate",
  "../host/protocol/grpc",
  "--template",
  template,
]);

const { outputFiles, metafile } = await build({
  entryPoints: [
    { in: "src/main.tsx", out: "app" },
    { in: "src/app.css", out: "app" },
    { in: "worker/worker.ts", out: "worker" },
  ],
  outdir: "dist",
  bundle: true,
  minify: true,
  target: ["chrome111", "firefox121", "safari16.4"],
  legalComments: "none",
  metafile: true,
  write: false,
});

const folders = Object.keys(metafile.inputs).flatMap(
  (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
);
const licences = [...new Set(folders)].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const files = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
  const texts = files.sort().map((file) => readFileSync(join(folder, file), "utf8"));
  return [`==== ${name} ${version}: ${license}`, ...texts].join("\n\n");
});

const files = outputFiles.map(({ path, text }) => [basename(path), text]);
for (const [name, text] of [...files, ["licences.txt", licences.join("\n\n")]]) {
  const path = `dist/${name}.gz`;
  if (!process.argv.includes("--check")) {
    writeFileSync(path, gzipSync(text, { level: 9 }));
  } else if (gunzipSync(readFileSync(path)).toString() !== text) {
    console.error(`web/${path} is stale; run \`npm run build\` in web/`);
    process.exitCode = 1;
  }
}
