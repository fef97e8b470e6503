/** Progress and questions. Every command, tool and hook may use them. */

import * as host from "cas:ui/ui@0.1.0";

import { imported } from "./internal/boundary";
import { list, text, u64 } from "./internal/lower";

/** `total` is zero if unknown. */
export function progress(label: string, done = 0, total = 0): void {
  imported(() => host.progress(text(label, "a label"), u64(done, "`done`"), u64(total, "`total`")));
}

/** With nobody there to ask, it fails with the code `unattended`, as does {@link choose}. */
export function confirm(question: string): boolean {
  return imported(() => host.confirm(text(question, "a question")));
}

/** The index of the user's choice among 1 to 20 options, or `undefined` if they decline. */
export function choose(question: string, options: readonly string[]): number | undefined {
  const offered = list(options, "the options", text);
  return imported(() => host.choose(text(question, "a question"), offered)) ?? undefined;
}
