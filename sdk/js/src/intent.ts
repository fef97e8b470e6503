/** The intent role: read a message and propose what to do. Needs `roles = ["intent"]`. */

import { exportedOr, synchronous } from "./internal/boundary";
import { list, option, text } from "./internal/lower";
import type { TabKind } from "./types";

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

/** What the message gives to a `run`. */
export interface RunOptions {
  /** One line, quoted as for a shell. */
  arguments?: string;
  input?: string;
  /** Has the host ask the user for network access. */
  network?: boolean;
}

export interface Proposal {
  /** In order of priority. */
  action: "close" | "run" | "undo" | "redo" | "combine" | "edit" | "create" | "chat";
  target?: Target;
  /** Needed for `create`. */
  outline?: Outline;
  /** If no tab fits, drop the proposal and do not report an error. */
  tentative?: boolean;
  /** The other tabs that the message speaks of: what a `combine` merges, or else context. */
  others?: Target[];
  /** On an `edit`, the files that the message names as material. */
  sources?: string[];
  /** On a `combine`, merges every open tab, or every one of the target's kind. */
  all?: boolean;
  /** On a `create`, gives the selected tab to the model as context. */
  aboutSelected?: boolean;
  run?: RunOptions;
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
    target: target(given.target ?? {}),
    outline: option(given.outline, "`outline`", outline),
    tentative: Boolean(given.tentative),
    others: list(given.others ?? [], "`others`", target),
    sources: list(given.sources ?? [], "`sources`", text),
    all: Boolean(given.all),
    aboutSelected: Boolean(given.aboutSelected),
    run: {
      arguments: option(given.run?.arguments, "`arguments`", text),
      input: option(given.run?.input, "`input`", text),
      network: Boolean(given.run?.network),
    },
  };
}

function target(given: Target) {
  return {
    required: list(given.required ?? [], "`required`", text),
    hints: list(given.hints ?? [], "`hints`", text),
    kind: option(given.kind, "`kind`", text),
  };
}

function outline(given: Outline) {
  return {
    kind: text(given.kind, "`kind`"),
    title: text(given.title, "`title`"),
    language: option(given.language, "`language`", text),
  };
}
