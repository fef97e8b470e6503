/** The hook role: watch or steer the events that `plugin.toml` lists under `[[hooks]]`. */

import { PluginError } from "./error";
import type { Event, EventName } from "./hook/events";
import type { Verdict } from "./hook/verdicts";
import { exported, synchronous } from "./internal/boundary";
import { json, mismatch } from "./internal/lower";

export type * from "./hook/events";
export type * from "./hook/findings";
export type * from "./hook/verdicts";

/** Returns a verdict, or nothing to leave things as they are. */
// A union with `void` allows a handler with no `return`, and still rules out an async one.
// eslint-disable-next-line @typescript-eslint/no-invalid-void-type
export type Hook<Name extends EventName> = (event: Event<Name>) => Verdict<Name> | undefined | void;

export type Hooks = { [Name in EventName]?: Hook<Name> };

/**
 * Export the result as `hook`, with one handler for each event under `[[hooks]]`. An exception in
 * a steering hook denies the event, if that can be denied.
 */
export function defineHooks(hooks: Hooks): object {
  const byName = new Map(Object.entries(hooks) as [string, (event: unknown) => unknown][]);
  return {
    handle: (given: string) =>
      exported(() => {
        const event = JSON.parse(given) as { event: string };
        const hook = byName.get(event.event);
        if (!hook) throw new PluginError(`the event \`${event.event}\` has no handler`);
        return lowerVerdict(synchronous(hook(event)));
      }),
  };
}

/** The host checks the fields, since it knows which of them the event takes. */
function lowerVerdict(verdict: unknown): string | null {
  if (verdict == null) return null;
  if (typeof verdict !== "object" || Array.isArray(verdict)) {
    throw mismatch("a verdict", "an object with named fields", verdict);
  }
  return json(verdict, "a verdict");
}
