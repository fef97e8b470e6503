/**
 * The completer role: suggest what the user may type next. Needs a command with `complete = true`,
 * or `mentions = true` for what follows an `@`.
 */

import { exported, synchronous } from "./internal/boundary";
import { list, text } from "./internal/lower";

export interface Typing {
  /** The command's name. A mention has none. */
  command: string | undefined;
  /** What follows the name or the `@`. */
  typed: string;
}

export interface Completion {
  /** What takes the place of the typed text. For a mention it also replaces the `@`. */
  text: string;
  description?: string;
}

/** A string is a completion without a description. */
export type Completer = (typing: Typing) => Iterable<string | Completion>;

/** Export the result as `completer`. A call has two seconds, and the host shows the first 50. */
export function defineCompleter(complete: Completer): object {
  return {
    complete: (command: string | null, typed: string) =>
      exported(() => {
        const found = synchronous(complete({ command: command ?? undefined, typed }));
        return list(found, "the completions", completion);
      }),
  };
}

function completion(given: string | Completion) {
  const whole: Completion = typeof given === "string" ? { text: given } : given;
  return {
    text: text(whole.text, "`text`"),
    description: text(whole.description ?? "", "`description`"),
  };
}
