import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

import { checkAgainstWorld } from "./world.mjs";

export const inSdk = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** The statement that adds what the engine lacks. It must come before any other code. */
export const INSTALL_GLOBALS = `import ${JSON.stringify(inSdk("src/globals/install.ts"))};`;

/** Joins `source` and all that it imports into one module, with the names that cross its edge. */
export async function bundle(source) {
  const { metafile, outputFiles } = await build({
    stdin: { contents: source, resolveDir: "." },
    write: false,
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
  return { code: outputFiles[0].text, imports: imports.map((it) => it.path), exports };
}

/** Returns the plugin's code as one module, which begins with the statements in `prelude`. */
export async function bundlePlugin(entry, prelude = "") {
  const plugin = await bundle(`${prelude} export * from ${JSON.stringify(resolve(entry))};`);
  checkAgainstWorld(plugin.imports, plugin.exports, entry);
  return plugin.code;
}
