/**
 * The lines of the shell that the user has agreed to. Needs `fixed-commands = [...]`. They run in
 * the project, inside the sandbox and with no network, and nobody is asked. It works in a command
 * or a hook.
 */

import * as host from "cas:project/fixed-commands@0.2.0";

import { imported } from "./internal/boundary";
import { option, pairs, text, u32 } from "./internal/lower";

/** Absolute paths, as the commands see them. */
export interface Folders {
  /** The plugin's included files, if it lends them. */
  packageFolder: string | undefined;
  /** A folder that the commands can write in, and that outlasts the session. */
  data: string;
  /** Where the `files` of {@link run} are put. */
  temporary: string;
}

export interface Options {
  /** For its standard input. */
  input?: string;
  env?: Record<string, string>;
  /** The names and texts of files to put in the temporary folder first. */
  files?: Record<string, string>;
  /** How long it may take. */
  seconds?: number;
}

export interface Outcome {
  stdout: string;
  stderr: string;
  /** The exit status, or 128 plus the signal that killed it. A command that timed out has none. */
  status: number | undefined;
}

export function ownFolders(): Folders {
  const { packageFolder, data, temporary } = imported(() => host.ownFolders());
  return { packageFolder: packageFolder ?? undefined, data, temporary };
}

/**
 * Runs a line exactly as `plugin.toml` lists it. With `project = "write"` it can change the
 * project, unless the agent only suggests. `/undo` takes those changes back.
 */
export function run(command: string, options: Options = {}): Outcome {
  const job = {
    command: text(command, "a command"),
    input: text(options.input ?? "", "`input`"),
    env: pairs(Object.entries(options.env ?? {}), "`env`"),
    files: pairs(Object.entries(options.files ?? {}), "`files`"),
    seconds: option(options.seconds, "`seconds`", u32),
  };
  const { stdout, stderr, status } = imported(() => host.run(job));
  return { stdout, stderr, status: status ?? undefined };
}
