/** The command role: answer the commands that `plugin.toml` lists. */

import { PluginError } from "./error";
import { exported, synchronous } from "./internal/boundary";
import { cell, list, mismatch, text } from "./internal/lower";

export interface Invocation {
  /** The command's name as the manifest or an offer has it. */
  command: string;
  /** The rest of the message. */
  text: string;
  /** `text`, split at white space. */
  args: string[];
  /** What was piped into `cas -p`. */
  input: string | undefined;
}

export type Cell = string | number | bigint | boolean;

/** What {@link table}, {@link items}, {@link tab} and {@link task} make. */
class Block {
  constructor(
    readonly tag: "markdown" | "table" | "items" | "tab" | "task",
    readonly val: unknown,
  ) {}
}
export type { Block };

/** A string is Markdown. */
export type Reply = string | Block | readonly (string | Block)[] | undefined;

// A union with `void` allows a handler with no `return`, and still rules out an async one.
// eslint-disable-next-line @typescript-eslint/no-invalid-void-type
export type Handler = (invocation: Invocation) => Reply | void;

export function table(columns: Iterable<Cell>, rows: Iterable<Iterable<Cell>>): Block {
  return new Block("table", {
    columns: list(columns, "the columns", cell),
    rows: list(rows, "the rows", (row) => list(row, "a row", cell)),
  });
}

/** A list with bullets. */
export function items(entries: Iterable<Cell>): Block {
  return new Block("items", list(entries, "the items", cell));
}

/** Makes a tab that the command has written the result, in place of a reply. */
export function tab(id: string): Block {
  return new Block("tab", text(id, "a tab's id"));
}

/** Gives the agent a task, which begins when the command has returned. Needs `agent = true`. */
export function task(prompt: string): Block {
  return new Block("task", text(prompt, "a task"));
}

/**
 * Export the result as `command`, with one handler for each of the manifest's `[[commands]]`.
 * The handler `"*"` answers any other, such as those that a hook on `discover` offers.
 * Changes to tabs and to state are stored if the handler returns, and dropped if it throws.
 */
export function commands(handlers: Record<string, Handler>): object {
  const byName = new Map(Object.entries(handlers));
  return {
    run: (invocation: Omit<Invocation, "input"> & { input: string | null }) =>
      exported(() => {
        const handler = byName.get(invocation.command) ?? byName.get("*");
        if (!handler) throw new PluginError(`the command \`${invocation.command}\` has no handler`);
        const reply = synchronous(handler({ ...invocation, input: invocation.input ?? undefined }));
        return [reply ?? []].flat().map(block);
      }),
  };
}

function block(piece: unknown): Block {
  if (piece instanceof Block) return piece;
  if (typeof piece === "string") return new Block("markdown", text(piece, "a reply"));
  throw mismatch("a reply", "a string, table(), items(), tab(), task() or an array of them", piece);
}
