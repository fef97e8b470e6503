// The world that cas writes from plugin.toml, and what to say when the code does not match it.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const WIT = fileURLToPath(new URL("../../../wit", import.meta.url));

const capability = (line) => `\`${line}\` under [capabilities]`;

const IMPORTS = new Map([
  ["cas:conversation/conversation", capability("conversation = true")],
  ["cas:exec/exec", capability('exec = ["PROGRAM"]')],
  ["cas:files/files", capability('files = ["FOLDER"]')],
  ["cas:model/model", capability("model = TOKENS")],
  ["cas:process/process", capability('process = ["PROGRAM"]')],
  ["cas:project/fixed-commands", capability('fixed-commands = ["LINE"]')],
  ["cas:project/jobs", capability("shell = true")],
  ["cas:project/project", capability('project = "read"')],
  ["cas:project/shell", capability("shell = true")],
  ["cas:screen/notifications", capability("notifications = true")],
  ["cas:screen/screen", capability("screen = true")],
  ["cas:state/state", capability("state = BYTES")],
  ["cas:subagent/handoff", capability("agent = true")],
  ["cas:subagent/subagent", capability("subagent = TOKENS")],
  ["cas:websocket/websocket", capability("websocket = true")],
  ["cas:workspaces/history", capability('workspaces = "read"')],
  ["cas:workspaces/workspaces", capability('workspaces = "read"')],
  ["wasi:http/outgoing-handler", capability('http = ["https://ORIGIN"]')],
  ["cas:channel/inbox", "a [[channels]] entry"],
  ["cas:provider/events", "a [[providers]] entry"],
  ["cas:screen/form", "a [[commands]], [[tools]] or [[hooks]] entry"],
  ["cas:time/timers", 'a [[hooks]] entry with `event = "timer"`'],
  ["cas:ui/ui", "a [[commands]], [[tools]] or [[hooks]] entry"],
]);

/** Each role's name, its functions, and what declares it. Its interface is `cas:ROLE/ROLE`. */
const ROLES = [
  { role: "advisor", functions: ["advise"], words: '"advisor" under `roles`' },
  { role: "channel", functions: ["listen", "send"], words: "a [[channels]] entry" },
  { role: "command", functions: ["run"], words: "a [[commands]] entry" },
  { role: "completer", functions: ["complete"], words: "`complete = true` or `mentions = true`" },
  { role: "hook", functions: ["handle"], words: "a [[hooks]] entry" },
  { role: "intent", functions: ["propose", "nameTab"], words: '"intent" under `roles`' },
  {
    role: "provider",
    functions: ["generate", "models", "describe", "health", "pull"],
    words: "a [[providers]] entry",
  },
  { role: "runner", functions: ["recognise", "plan"], words: '"runner" under `roles`' },
  { role: "tool", functions: ["run"], words: "a [[tools]] entry" },
];

/** JavaScript can import only what its world names, and these need no right. */
export const ALWAYS_IMPORTED = [
  "wasi:cli/stderr@0.2.12",
  "wasi:clocks/monotonic-clock@0.2.12",
  "wasi:io/poll@0.2.12",
  "wasi:io/streams@0.2.12",
  "wasi:random/random@0.2.12",
];

const readWorld = () => readFileSync(`${WIT}/world.wit`, "utf8");

export function declaredRoles() {
  const world = readWorld();
  return ROLES.filter(({ role }) => world.includes(`export cas:${role}/${role}@`));
}

/** Returns the interfaces in the world that have functions, each with its version. */
export function importableInterfaces() {
  const world = readWorld();
  const named = Array.from(world.matchAll(/^\s*import (\S+);/gm), (match) => match[1]);
  const http = world.includes("import wasi:http/") ? ["wasi:http/types@0.2.12"] : [];
  return [...named.filter((name) => !name.includes("/types@")), ...http, ...ALWAYS_IMPORTED];
}

/** Throws unless plugin.toml declares all that the bundle imports, and just what it exports. */
export function checkAgainstWorld(imports, exports, entry) {
  const [world, roles] = [readWorld(), declaredRoles()];
  const faults = [];
  for (const name of new Set(imports.map((path) => path.split("@")[0]))) {
    if (IMPORTS.has(name) && !world.includes(`import ${name}@`)) {
      faults.push(`the code uses ${name}: add ${IMPORTS.get(name)} in plugin.toml`);
    }
  }
  for (const { role, words } of ROLES) {
    const declared = roles.some((it) => it.role === role);
    if (declared && !exports.includes(role)) {
      faults.push(`plugin.toml has ${words}: add \`export const ${role} = ...\` in ${entry}`);
    } else if (!declared && exports.includes(role)) {
      faults.push(`${entry} exports \`${role}\`: add ${words} in plugin.toml`);
    }
  }
  if (faults.length > 0) throw new Error(faults.join("\nerror: "));
}
