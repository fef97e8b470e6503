import { type Handler, items, PluginError, table } from "cas-sdk";

import { caught } from "./caught";

const throwing = (value: unknown) => () => {
  throw value;
};

export const replies: Record<string, Handler> = {
  nothing: () => undefined,
  table: () => table(["Name", "Size"], new Map([["é", 1], ["b", 22]])),
  items: () => items(new Set(["one", 2, 3n, true])),
  several: () => ["Before", items(["a"]), "After"],
  "half-pair": () => "😀".slice(0, 1),
  "own-error": throwing(new PluginError("the moon is 満月", { kind: "unavailable", code: "moon" })),
  defaults: () => [new PluginError("x"), PluginError.invalid("x")].map(throwing).map(caught).join(),
  exception: throwing(new RangeError("out of range")),
  "thrown-string": throwing("only words"),
  "thrown-object": throwing({ status: 7n }),
  "bad-reply": () => ({ tag: "table" }) as never,
  "bad-cell": () => table(["A"], [[undefined as never]]),
  "bad-rows": () => table(["A"], ["row"]),
  // @ts-expect-error The types rule it out too.
  async: async () => await Promise.resolve("late"),
};
