// node build.mjs ENTRY OUTPUT, in a plugin's directory: makes a component of the module ENTRY.
//
// The code goes to bundle.js, beside OUTPUT. If plugin.toml includes that file, the component loads
// it at run time. Otherwise the component holds the code, and is made anew after each change.

import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, posix } from "node:path";

import { makeComponent } from "./component.mjs";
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
  const { bundlePlugin, INSTALL_GLOBALS } = await import("./bundle.mjs");
  const { isIncluded, loadable, loaderFor } = await import("./loader.mjs");
  const folder = dirname(output);
  const [script, loader] = [posix.join(folder, "bundle.js"), join(folder, "loader.js")];
  mkdirSync(folder, { recursive: true });
  if (isIncluded(script)) {
    writeFileSync(script, await loadable(await bundlePlugin(entry)));
    writeFileSync(loader, await loaderFor(script));
    await makeComponent(loader, output);
  } else {
    console.error(`note: with \`include = ["${script}"]\` in plugin.toml, rebuilds are faster`);
    writeFileSync(script, await bundlePlugin(entry, INSTALL_GLOBALS));
    await makeComponent(script, output);
  }
}

try {
  await build(process.argv.slice(2));
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
