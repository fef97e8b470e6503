import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

import { checkAgainstWorld } from "./world.mjs";

const inSdk = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** Writes `entry`, the SDK and the npm packages that they import to `script`, as one module. */
export async function bundle(entry, script) {
  const [globals, plugin] = [inSdk("src/globals/install.ts"), resolve(entry)].map((path) =>
    JSON.stringify(path),
  );
  const { metafile } = await build({
    stdin: { contents: `import ${globals}; export * from ${plugin};`, resolveDir: "." },
    outfile: script,
    bundle: true,
    format: "esm",
    target: "es2024",
    // A package's build for browsers is the one that does without Node's own modules.
    platform: "browser",
    // Unlike the paths in tsconfig.json, this holds for plain JavaScript with no such file.
    alias: { "cas-sdk": inSdk("src") },
    external: ["cas:*", "wasi:*"],
    metafile: true,
    logLevel: "warning",
  }).catch((cause) => {
    throw cause.errors ? new Error("the code does not bundle", { cause }) : cause;
  });
  const { imports, exports } = Object.values(metafile.outputs).find((it) => it.entryPoint);
  checkAgainstWorld(imports.map((it) => it.path), exports, entry);
}
