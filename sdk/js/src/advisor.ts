/** The advisor role: put a note before a message to the model. Needs `roles = ["advisor"]`. */

import { exported, synchronous } from "./internal/boundary";
import { option, text } from "./internal/lower";
import type { Extras, TabKind } from "./types";

export interface Occasion {
  action: "chat" | "create" | "edit" | "combine" | "agent";
  /** The kind of the tab that is to be written. */
  kind: TabKind | null;
  /** That tab's programming language, as a fence tag. */
  language: string | null;
  message: string;
  extras: Extras;
}

/** Returns the note, of which the host uses the first 1,000 bytes. */
export type Advisor = (occasion: Occasion) => string | undefined;

/** Export the result as `advisor`. Its changes to state are stored if the message succeeds. */
export function defineAdvisor(advise: Advisor): object {
  return {
    advise: (occasion: Occasion) =>
      exported(() => option(synchronous(advise(occasion)), "a note", text)),
  };
}
