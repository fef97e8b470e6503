// node build.mjs ENTRY OUTPUT, in a plugin's directory: makes a component of the module ENTRY.

import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

import { install } from "./install.mjs";

function checkTypes() {
  if (!existsSync("tsconfig.json")) return;
  const typescript = dirname(createRequire(import.meta.url).resolve("typescript/package.json"));
  const checked = spawnSync(process.execPath, [join(typescript, "bin/tsc"), "--noEmit"], {
    stdio: "inherit",
  });
  if (checked.status !== 0) throw new Error("the types do not check");
}

async function build([entry, output]) {
  if (!entry || !output) throw new Error("usage: node build.mjs ENTRY OUTPUT");
  if (!existsSync(entry)) throw new Error(`${entry} is missing; plugin.toml names it in [build]`);
  install();
  checkTypes();
  // These need the packages that may have been installed only now.
  const { bundle } = await import("./bundle.mjs");
  const { makeComponent } = await import("./component.mjs");
  const script = join(dirname(output), "bundle.js");
  mkdirSync(dirname(output), { recursive: true });
  await bundle(entry, script);
  await makeComponent(script, output);
}

try {
  await build(process.argv.slice(2));
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
