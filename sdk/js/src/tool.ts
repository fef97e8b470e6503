/** The tool role: answer the agent's calls of the `[[tools]]` that `plugin.toml` lists. */

import { PluginError } from "./error";
import { exported, synchronous } from "./internal/boundary";
import { binary, json, list, mismatch, option, text } from "./internal/lower";

export interface Call {
  /** The tool's name as the manifest has it. */
  name: string;
  /** The host has checked their types and the required names against the schema. */
  args: Record<string, unknown>;
  /** Of a result with more bytes than this, the model sees only the start and the end. */
  room: number;
}

export interface Image {
  mediaType: "image/png" | "image/jpeg" | "image/gif" | "image/webp";
  data: Uint8Array;
}

export interface Output {
  /** What the model reads. */
  text?: string;
  /** At most 8 images of 5 MiB each, for a model that takes images. */
  images?: Image[];
  /** The result as a JSON value, for hooks and scripts. The model gets it if there is no `text`. */
  data?: unknown;
  /** What the user sees in place of `text`. */
  summary?: string;
}

const OUTPUT_FIELDS: readonly string[] = ["text", "images", "data", "summary"];

/** What it returns, or the message of what it throws, goes to the model. */
export type Tool = (call: Call) => string | Output;

/** Export the result as `tool`. Calls may run side by side, each on an instance of its own. */
export function defineTools(tools: Record<string, Tool>): object {
  const byName = new Map(Object.entries(tools));
  return {
    run: ({ arguments: given, ...call }: Omit<Call, "args"> & { arguments: string }) =>
      exported(() => {
        const tool = byName.get(call.name);
        if (!tool) throw new PluginError(`the tool \`${call.name}\` has no handler`);
        return output(synchronous(tool({ ...call, args: parse(given) })));
      }),
  };
}

function output(result: string | Output) {
  const given = typeof result === "string" ? { text: result } : result;
  if (!(given instanceof Object)) throw mismatch("a tool's result", "a string or an object", given);
  const unknown = Object.keys(given).find((field) => !OUTPUT_FIELDS.includes(field));
  if (unknown) throw new TypeError(`a tool's result cannot have \`${unknown}\`; use \`data\``);
  return {
    text: text(given.text ?? "", "`text`"),
    images: list(given.images ?? [], "`images`", (image) => ({
      mediaType: text(image.mediaType, "`mediaType`"),
      data: binary(image.data, "an image's `data`"),
    })),
    data: option(given.data, "`data`", json),
    summary: option(given.summary, "`summary`", text),
  };
}

function parse(given: string): Call["args"] {
  let args: unknown;
  try {
    args = JSON.parse(given);
  } catch (error) {
    throw PluginError.invalid(`bad arguments: ${(error as Error).message}`);
  }
  if (args instanceof Object && !Array.isArray(args)) return args as Call["args"];
  throw PluginError.invalid("bad arguments: they must be a JSON object");
}
