/** Values that last between runs. Needs `state = BYTES`, the quota for all keys and values. */

import * as host from "cas:state/state@0.1.0";

import { imported } from "./internal/boundary";
import { text } from "./internal/lower";

export function get(key: string): string | undefined {
  return imported(() => host.get(text(key, "a key"))) ?? undefined;
}

/** Fails with the code `quota` if there is no room. */
export function set(key: string, value: string): void {
  imported(() => host.set(text(key, "a key"), text(value, "a value")));
}

export function remove(key: string): void {
  imported(() => host.remove(text(key, "a key")));
}

/** Sorted. */
export function keys(): string[] {
  return imported(() => host.keys());
}
