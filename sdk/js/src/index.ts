/**
 * Write cas plugins in TypeScript or JavaScript.
 *
 * Each capability and each further role is a module of its own, such as `cas-sdk/state`, and may
 * be imported only if `plugin.toml` asks for it. Every call blocks: there is no event loop.
 */

export { commands, items, tab, table, task } from "./command";
export type { Block, Cell, Handler, Invocation, Reply } from "./command";
export { PluginError } from "./error";
export type { ErrorKind } from "./error";
export type { Extras, TabKind } from "./types";
