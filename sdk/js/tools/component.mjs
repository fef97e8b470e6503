import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { componentize } from "componentize-qjs";

import { WIT } from "./world.mjs";

// JavaScript can import only what its world names, and these need no right.
const WORLD = `package local:plugin;

world javascript {
    include plugin;
    import wasi:cli/stderr@0.2.12;
    import wasi:clocks/monotonic-clock@0.2.12;
    import wasi:random/random@0.2.12;
}
`;

/** Runs the top level of `script` in QuickJS, and writes a snapshot of that engine to `output`. */
export async function makeComponent(script, output) {
  const witPath = join(dirname(output), "javascript-wit");
  rmSync(witPath, { recursive: true, force: true });
  cpSync(WIT, witPath, { recursive: true });
  writeFileSync(join(witPath, "javascript.wit"), WORLD);
  const { component } = await componentize({
    witPath,
    world: "javascript",
    jsSource: readFileSync(script, "utf8"),
    jsPath: script,
    // cas has WASI 0.2, without the component model's async calls.
    sync: true,
  });
  writeFileSync(output, component);
}
