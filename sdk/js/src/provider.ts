/** The provider role: talk to a model service. Needs a `[[providers]]` entry. */

import * as host from "cas:provider/events@0.1.0";
import { subscribeDuration } from "wasi:clocks/monotonic-clock@0.2.12";

import { PluginError } from "./error";
import { exported, imported, synchronous } from "./internal/boundary";
import { list, text, u32 } from "./internal/lower";
import * as lower from "./provider/lower";
import type { Connection, Event, Finish, Model, Request } from "./provider/types";

export * from "./provider/extras";
export type * from "./provider/types";

export interface Provider {
  /** Streams one reply with {@link emit}. A stream without the service's end mark is an error. */
  generate(connection: Connection, request: Request): Finish;
  models(connection: Connection): Model[];
  /** Fails with the code `model-not-found` if the service does not have the model. */
  describe(connection: Connection, model: string): Model;
  /** Checks the address and the key. Returns a few words, such as the server's version. */
  health(connection: Connection): string;
  /** Downloads a model and emits progress. Called only if the manifest says `pull = true`. */
  pull?(connection: Connection, model: string): undefined;
}

/** Export the result as `provider`. */
export function defineProvider(provider: Provider): object {
  return {
    generate: (connection: Connection, request: Request) =>
      exported(() => lower.finish(synchronous(provider.generate(connection, request)))),
    models: (connection: Connection) =>
      exported(() => list(synchronous(provider.models(connection)), "the models", lower.model)),
    describe: (connection: Connection, model: string) =>
      exported(() => lower.model(synchronous(provider.describe(connection, model)))),
    health: (connection: Connection) =>
      exported(() => text(synchronous(provider.health(connection)), "the health")),
    pull: (connection: Connection, model: string) =>
      exported(() => {
        if (!provider.pull) throw PluginError.invalid("this provider cannot download models");
        synchronous(provider.pull(connection, model));
      }),
  };
}

export function emit(...events: Event[]): void {
  imported(() => host.emit(events.map(lower.event)));
}

/** Tells the user why there will be another try, and waits. The wait does not count as silence. */
export function waitToRetry(cause: string, delayMs: number): void {
  emit({ tag: "retry", val: { cause, delayMs } });
  using delay = subscribeDuration(BigInt(u32(delayMs, "`delayMs`")) * 1_000_000n);
  delay.block();
}
