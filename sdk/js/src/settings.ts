/** The values of the manifest's `[[settings]]`. It needs no right. */

import * as host from "cas:plugin/settings@0.1.0";

import { imported } from "./internal/boundary";

export type Value = string | number | boolean | string[];

/**
 * Returns each setting: the user's value, or else the default. The host has checked the values
 * against the manifest, so you can name their types: `all<{ word: string }>()`.
 */
export function all<Settings extends object = Record<string, Value>>(): Settings {
  return JSON.parse(imported(() => host.all())) as Settings;
}
