/** Timers, which last while the session is open. Needs a hook on `timer`. */

import * as host from "cas:time/timers@0.1.0";

import { imported } from "./internal/boundary";
import { text, u64 } from "./internal/lower";

/**
 * Sends the plugin one `timer` event with this name, after at least 100 ms. It replaces a timer of
 * the same name. A plugin can have 16.
 */
export function set(name: string, delayMs: number): void {
  imported(() => host.set(text(name, "a timer's name"), u64(delayMs, "`delayMs`")));
}

export function cancel(name: string): void {
  imported(() => host.cancel(text(name, "a timer's name")));
}
