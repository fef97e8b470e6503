/**
 * The shell in the agent's project. Needs `shell = true`. It works in a command, a hook, or a tool
 * that declares no `access`.
 */

import * as host from "cas:project/shell@0.2.0";

import { imported } from "./internal/boundary";
import { flag, option, text, u32 } from "./internal/lower";

export interface Options {
  network?: boolean;
  /** Whether it may read `.env` files and private keys. */
  secrets?: boolean;
  /** How long it may take. */
  seconds?: number;
}

export interface Outcome {
  /** Both streams as they came, shortened to fit a result. */
  output: string;
  /** The exit status, or 128 plus the signal that killed it. A command that timed out has none. */
  status: number | undefined;
}

/** Runs a line in the sandbox. If the user says no, it fails with the code `not-approved`. */
export function run(command: string, options: Options = {}): Outcome {
  const job = {
    command: text(command, "a command"),
    network: flag(options.network, "`network`"),
    secrets: flag(options.secrets, "`secrets`"),
    seconds: option(options.seconds, "`seconds`", u32),
  };
  const { output, status } = imported(() => host.run(job));
  return { output, status: status ?? undefined };
}
