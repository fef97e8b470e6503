/** Runs the programs under `exec = [...]` in the sandbox. */

import * as host from "cas:exec/exec@0.1.0";

import { imported } from "./internal/boundary";
import { list, option, text } from "./internal/lower";

export interface Options {
  /** For its standard input. */
  input?: string;
  /** A granted folder to run in. By default it is an empty, writable one. */
  directory?: string;
}

export interface Output {
  /** The exit status, or 128 plus the signal that killed it. */
  status: number;
  stdout: string;
  stderr: string;
}

/** No shell is involved. Running out of time or printing too much is an error; a status is not. */
export function run(program: string, args: readonly string[] = [], options: Options = {}): Output {
  const job = {
    program: text(program, "a program"),
    args: list(args, "the arguments", text),
    input: option(options.input, "`input`", text),
    directory: option(options.directory, "`directory`", text),
    extras: [],
  };
  return imported(() => host.run(job));
}
