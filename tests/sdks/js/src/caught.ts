import { PluginError } from "cas-sdk";

/** The shared cases spell an absent value `none`. Only `undefined` counts as absent. */
export const orNone = (value: unknown) => (value === undefined ? "none" : String(value));

/** The kind and the code of the `PluginError` that `action` throws. */
export function caught(action: () => unknown): string {
  try {
    action();
  } catch (error) {
    if (error instanceof PluginError) return `${error.kind}/${error.code}`;
    throw error;
  }
  return "no error";
}
