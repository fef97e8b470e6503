/** The tool role: answer the agent's calls of the `[[tools]]` that `plugin.toml` lists. */

import { PluginError } from "./error";
import { exported, synchronous } from "./internal/boundary";
import { text } from "./internal/lower";
import type { Extras } from "./types";

export interface Call {
  /** The tool's name as the manifest has it. */
  name: string;
  /** As the model wrote them. They need not fit the schema. */
  args: Record<string, unknown>;
  /** Of a result with more bytes than this, the model sees only the start and the end. */
  room: number;
  extras: Extras;
}

/** What it returns, or the message of what it throws, goes to the model. */
export type Tool = (call: Call) => string;

/** Export the result as `tool`. Calls may run side by side, each on an instance of its own. */
export function defineTools(tools: Record<string, Tool>): object {
  const byName = new Map(Object.entries(tools));
  return {
    run: ({ arguments: json, ...call }: Omit<Call, "args"> & { arguments: string }) =>
      exported(() => {
        const tool = byName.get(call.name);
        if (!tool) throw new PluginError(`the tool \`${call.name}\` has no handler`);
        return text(synchronous(tool({ ...call, args: parse(json) })), "a tool's result");
      }),
  };
}

function parse(json: string): Call["args"] {
  let args: unknown;
  try {
    args = JSON.parse(json);
  } catch (error) {
    throw PluginError.invalid(`bad arguments: ${(error as Error).message}`);
  }
  if (args instanceof Object && !Array.isArray(args)) return args as Call["args"];
  throw PluginError.invalid("bad arguments: they must be a JSON object");
}
