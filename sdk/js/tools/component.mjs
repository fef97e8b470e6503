import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { installedPackages } from "./install.mjs";
import { ALWAYS_IMPORTED, WIT } from "./world.mjs";

const WORLD = `package local:plugin;

world javascript {
    include plugin;
${ALWAYS_IMPORTED.map((name) => `    import ${name};`).join("\n")}
}
`;

/** Returns a digest of everything that goes into a component. */
function fingerprint(module) {
  const hash = createHash("sha256").update(module).update(WORLD).update(installedPackages());
  const files = readdirSync(WIT, { recursive: true }).filter((name) => name.endsWith(".wit"));
  for (const name of files.sort()) hash.update(readFileSync(join(WIT, name)));
  return hash.digest("hex");
}

/**
 * Runs the top level of the file `script` in QuickJS, and writes a snapshot of that engine to
 * `output`. If `output` was made from the same inputs, it stays as it is.
 */
export async function makeComponent(script, output) {
  const module = readFileSync(script, "utf8");
  const [stamp, wanted] = [`${output}.inputs`, fingerprint(module)];
  if (existsSync(output) && existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  rmSync(stamp, { force: true });

  const witPath = join(dirname(output), "javascript-wit");
  rmSync(witPath, { recursive: true, force: true });
  cpSync(WIT, witPath, { recursive: true });
  writeFileSync(join(witPath, "javascript.wit"), WORLD);
  const { componentize } = await import("componentize-qjs");
  const { component } = await componentize({
    witPath,
    world: "javascript",
    jsSource: module,
    jsPath: script,
    // cas has WASI 0.2, without the component model's async calls.
    sync: true,
  });
  writeFileSync(output, component);
  writeFileSync(stamp, wanted);
}
