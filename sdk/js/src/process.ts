/**
 * Keeps the programs under `process = [...]` running while the session is open, such as a language
 * server. They run in the sandbox with no network, and can read the project but not change it.
 * A plugin has one process for each program.
 */

import * as host from "cas:process/process@0.1.0";

import { imported } from "./internal/boundary";
import { bytes, list, text, u32 } from "./internal/lower";

/** Returns false if the program is running already. */
export function start(program: string, args: readonly string[] = []): boolean {
  return imported(() => host.start(text(program, "a program"), list(args, "the arguments", text)));
}

/** Writes to its standard input. The code `closed` means that it is not running. */
export function write(program: string, input: string | Uint8Array): void {
  imported(() => host.write(text(program, "a program"), bytes(input, "the input")));
}

/**
 * Returns more of its standard output, or no bytes if none come in that time, or in a minute. Once
 * it has ended, this fails with the code `closed` and the end of its standard error.
 */
export function read(program: string, timeoutMs: number): Uint8Array {
  return imported(() => host.read(text(program, "a program"), u32(timeoutMs, "`timeoutMs`")));
}

export function stop(program: string): void {
  imported(() => host.stop(text(program, "a program")));
}
