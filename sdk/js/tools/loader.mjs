// Keeps the plugin's code out of the component. cas then compiles the component once, however often
// the code changes. The other half of this is src/internal/loader.ts.

import { readFileSync } from "node:fs";
import { Script } from "node:vm";

import { transform } from "esbuild";

import { bundle, inSdk, INSTALL_GLOBALS } from "./bundle.mjs";
import { declaredRoles, importableInterfaces } from "./world.mjs";

/** Whether plugin.toml lists the file `script` under `include`. */
export function isIncluded(script) {
  const manifest = readFileSync("plugin.toml", "utf8").replace(/#.*/g, "");
  const list = /^\s*include\s*=\s*\[([^\]]*)\]/m.exec(manifest)?.[1] ?? "";
  return list.split(/["']/).includes(script);
}

/** Turns a module into the function expression that the loader evaluates. */
export async function loadable(module) {
  const { code } = await transform(module, {
    format: "cjs",
    target: "es2024",
    banner: '(function (require, module) { "use strict";',
    footer: "})",
  });
  // This compiles the code without running it. It finds what esbuild does not, such as a bad regex.
  new Script(code);
  return code;
}

/** Returns the module that loads the included file `script`. It has no code of the plugin. */
export async function loaderFor(script) {
  const quoted = JSON.stringify;
  const interfaces = importableInterfaces().map((name) => quoted(name));
  const source = [
    INSTALL_GLOBALS,
    `import { loader } from ${quoted(inSdk("src/internal/loader.ts"))};`,
    ...interfaces.map((name, at) => `import * as host${at} from ${name};`),
    `const interfaces = { ${interfaces.map((name, at) => `${name}: host${at}`).join(", ")} };`,
    `const forward = loader(${quoted(script)}, interfaces);`,
    ...declaredRoles().map(
      ({ role, functions }) => `export const ${role} = forward("${role}", ${quoted(functions)});`,
    ),
  ];
  return (await bundle(source.join("\n"))).code;
}
