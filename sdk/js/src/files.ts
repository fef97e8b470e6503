/**
 * Reads the folders under `files = [...]`, and writes in those under `write = [...]`. A path is
 * absolute, starts with `~`, or is relative to the directory that cas runs in.
 */

import * as host from "cas:files/files@0.1.0";

import { imported } from "./internal/boundary";
import { bytes, text } from "./internal/lower";

export interface Entry {
  name: string;
  /** `file`, `folder`, `link` or `other`. */
  kind: string;
  size: number;
}

/** A file of at most 16 MiB. A missing one fails with the code `not-found`. */
export function read(path: string): Uint8Array {
  return imported(() => host.read(text(path, "a path")));
}

/** Bytes that are not UTF-8 become U+FFFD. */
export function readText(path: string): string {
  return new TextDecoder().decode(read(path));
}

/** What a folder holds, sorted by name. */
export function entries(path: string): Entry[] {
  const found = imported(() => host.entries(text(path, "a path")));
  return found.map(({ name, kind, size }) => ({ name, kind, size: Number(size) }));
}

/** Creates or replaces a file, and makes the folders above it. A string is written as UTF-8. */
export function write(path: string, content: string | Uint8Array): void {
  imported(() => host.write(text(path, "a path"), bytes(content, "a file")));
}
