// Saves tokens by replacing old tool output with a short note. Only the request changes, so the
// session keeps every result.
//
// A provider caches the start of a prompt, and pruning changes that start. So this prunes `step`
// results at a time, and the requests between two steps all begin with the same text.
//
// To try it, copy this folder over a project from `cas plugin new prune --lang js`.

import { defineHooks } from "cas-sdk/hook";
import * as settings from "cas-sdk/settings";

const NOTE = "[This old output was pruned. Call the tool again if you need it.]";

/** Returns how many of the oldest results to prune. It is a multiple of the setting `step`. */
function countToPrune(results: number): number {
  const wanted = settings.all<{ keep: number; step: number }>();
  const [keep, step] = [Math.max(wanted.keep, 0), Math.max(wanted.step, 1)];
  return Math.floor(Math.max(results - keep, 0) / step) * step;
}

export const hook = defineHooks({
  request({ messages }) {
    // The model has yet to read the last message, so its results do not count.
    const parts = messages.slice(0, -1).flatMap((message) => message.parts);
    const results = parts.filter((part) => part.type === "tool-result");
    const old = results.slice(0, countToPrune(results.length));
    const pruned = old.filter((part) => part.result.length > NOTE.length);
    for (const part of pruned) part.result = NOTE;
    if (pruned.length > 0) return { messages };
  },
});
