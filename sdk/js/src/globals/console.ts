import { getStderr } from "wasi:cli/stderr@0.2.12";

import { format } from "../internal/format";
import { writeAll } from "../internal/streams";
import { TextEncoder } from "./utf8";

function log(...values: unknown[]): void {
  using stderr = getStderr();
  writeAll(stderr, new TextEncoder().encode(`${format(values)}\n`));
}

/** Every level goes to the plugin's log. */
export const console = { log, debug: log, info: log, warn: log, error: log };
