// The world that cas writes from plugin.toml, and what to say when the code does not match it.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const WIT = fileURLToPath(new URL("../../../wit", import.meta.url));

const capability = (line) => `\`${line}\` under [capabilities]`;

const IMPORTS = new Map([
  ["cas:exec/exec", capability('exec = ["PROGRAM"]')],
  ["cas:files/files", capability('files = ["FOLDER"]')],
  ["cas:model/model", capability("model = TOKENS")],
  ["cas:project/project", capability('project = "read"')],
  ["cas:project/shell", capability("shell = true")],
  ["cas:state/state", capability("state = BYTES")],
  ["cas:workspaces/workspaces", capability('workspaces = "read"')],
  ["wasi:http/outgoing-handler", capability('http = ["https://ORIGIN"]')],
  ["cas:provider/events", "a [[providers]] entry"],
  ["cas:ui/ui", "a [[commands]] or [[tools]] entry"],
]);

const EXPORTS = [
  ["command", "cas:command/command", "a [[commands]] entry"],
  ["intent", "cas:intent/intent", '"intent" under `roles`'],
  ["provider", "cas:provider/provider", "a [[providers]] entry"],
  ["runner", "cas:runner/runner", '"runner" under `roles`'],
  ["tool", "cas:tool/tool", "a [[tools]] entry"],
];

/** Throws unless plugin.toml declares all that the bundle imports, and just what it exports. */
export function checkAgainstWorld(imports, exports, entry) {
  const world = readFileSync(`${WIT}/world.wit`, "utf8");
  const faults = [];
  for (const name of new Set(imports.map((path) => path.split("@")[0]))) {
    if (IMPORTS.has(name) && !world.includes(`import ${name}@`)) {
      faults.push(`the code uses ${name}: add ${IMPORTS.get(name)} in plugin.toml`);
    }
  }
  for (const [role, name, words] of EXPORTS) {
    const declared = world.includes(`export ${name}@`);
    if (declared && !exports.includes(role)) {
      faults.push(`plugin.toml has ${words}: add \`export const ${role} = ...\` in ${entry}`);
    } else if (!declared && exports.includes(role)) {
      faults.push(`${entry} exports \`${role}\`: add ${words} in plugin.toml`);
    }
  }
  if (faults.length > 0) throw new Error(faults.join("\nerror: "));
}
