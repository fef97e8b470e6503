/** The files that the manifest packs under `include`. It needs no right. */

import * as host from "cas:plugin/contents@0.1.0";

import { imported } from "./internal/boundary";
import { text } from "./internal/lower";

/** Returns the files' paths, sorted. They are relative to the manifest, with `/` between names. */
export function paths(): string[] {
  return imported(() => host.paths());
}

/** A missing file fails with the code `not-found`. */
export function read(path: string): Uint8Array {
  return imported(() => host.read(text(path, "a path")));
}

/** Bytes that are not UTF-8 become U+FFFD. */
export function readText(path: string): string {
  return new TextDecoder().decode(read(path));
}
