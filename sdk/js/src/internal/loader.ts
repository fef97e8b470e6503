// The only JavaScript inside a component whose manifest includes the bundle. It reads the plugin's
// code on the first call, so the component stays the same when that code changes.

import { read } from "cas:plugin/contents@0.1.0";

import { exported, exportedOr, imported } from "./boundary";

type Role = Record<string, (...args: unknown[]) => unknown>;
type Roles = Record<string, Role>;
/** The bundle is one function expression around a CommonJS module. */
type Bundle = (require: (name: string) => unknown, module: { exports: Roles }) => void;

/** The functions whose WIT has no way to fail, and what each answers if the code does not load. */
const FALLBACKS = new Map<string, unknown>([
  ["propose", []],
  ["nameTab", null],
  ["recognise", null],
]);

/**
 * Returns a function that makes the component's export for a role. `interfaces` has the host's
 * modules by name, and `path` is the included file with the bundle.
 */
export function loader(
  path: string,
  interfaces: Record<string, unknown>,
): (role: string, functions: string[]) => Role {
  let roles: Roles | undefined;
  const load = (): Roles => (roles ??= evaluate(path, interfaces));
  const forward =
    (role: string, name: string) =>
    (...args: unknown[]): unknown => {
      const loaded = FALLBACKS.has(name) ? exportedOr(undefined, load) : exported(load);
      return loaded ? loaded[role][name](...args) : FALLBACKS.get(name);
    };
  return (role, functions) => Object.fromEntries(functions.map((it) => [it, forward(role, it)]));
}

function evaluate(path: string, interfaces: Record<string, unknown>): Roles {
  const source = new TextDecoder().decode(imported(() => read(path)));
  const module = { exports: {} };
  const require = (name: string): unknown => {
    if (Object.hasOwn(interfaces, name)) return interfaces[name];
    throw new Error(`the module ${name} is not available to this plugin`);
  };
  // An indirect `eval` runs in the global scope, and keeps the bundle's line numbers.
  (globalThis.eval(source) as Bundle)(require, module);
  return module.exports;
}
