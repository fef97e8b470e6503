/** The intent role: read a message and propose what to do. Needs `roles = ["intent"]`. */

import { exportedOr, synchronous } from "./internal/boundary";
import { list, option, pairs, text } from "./internal/lower";
import type { Extras, TabKind } from "./types";

/** Words that point at a tab. With none of them, the selected tab is meant. */
export interface Target {
  /** Every one must match the tab's title or language. */
  required?: string[];
  /** Each one that matches makes a tab more likely. */
  hints?: string[];
  kind?: TabKind;
}

/** The tab that a `create` would make. */
export interface Outline {
  kind: TabKind;
  title: string;
  /** The programming language that the message asks for, as a fence tag. */
  language?: string;
}

export interface Proposal {
  /** In order of priority. */
  action: "close" | "run" | "undo" | "redo" | "edit" | "create" | "chat";
  target?: Target;
  /** Needed for `create`. */
  outline?: Outline;
  /** If no tab fits, drop the proposal and do not report an error. */
  tentative?: boolean;
  extras?: Extras;
}

export interface Intent {
  /** No proposal means chat. */
  propose(message: string): Proposal[];
  /** Names the tab for a request whose kind the user gave with a slash command. */
  nameTab?(kind: TabKind, request: string): Outline | undefined;
}

/** Export the result as `intent`. An exception is logged, and counts as no answer. */
export function defineIntent(intent: Intent): object {
  return {
    propose: (message: string) =>
      exportedOr([], () => list(synchronous(intent.propose(message)), "the proposals", proposal)),
    nameTab: (kind: TabKind, request: string) =>
      exportedOr(null, () =>
        option(synchronous(intent.nameTab?.(kind, request)), "an outline", outline),
      ),
  };
}

function proposal(given: Proposal) {
  return {
    action: text(given.action, "`action`"),
    target: {
      required: list(given.target?.required ?? [], "`required`", text),
      hints: list(given.target?.hints ?? [], "`hints`", text),
      kind: option(given.target?.kind, "`kind`", text),
    },
    outline: option(given.outline, "`outline`", outline),
    tentative: Boolean(given.tentative),
    extras: pairs(given.extras, "`extras`"),
  };
}

function outline(given: Outline) {
  return {
    kind: text(given.kind, "`kind`"),
    title: text(given.title, "`title`"),
    language: option(given.language, "`language`", text),
  };
}
