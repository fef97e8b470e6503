/** The runner role: recognise a language and say how to run it. Needs `roles = ["runner"]`. */

import { exported, exportedOr, synchronous } from "./internal/boundary";
import { list, option, pairs, text } from "./internal/lower";
import type { Extras } from "./types";

export interface Source {
  content: string;
  /** The tag of the fence that the code came in. */
  tag: string | null;
  /** The tab's file name, or else its title. */
  name: string;
}

export interface Language {
  name: string;
  /** For a file in this language, without the dot. */
  extension: string;
}

/**
 * In `args` and in the values of `env`, the host replaces `{home}` with the user's home directory
 * and `{cache}` with a writable directory that persists between runs.
 */
export interface Launch {
  /** Shown to the user: "ran python". */
  language: string;
  /** The host writes the source to this name in the run's working directory. */
  file: string;
  /** Further files for that directory, by name. */
  support?: Record<string, string>;
  /** Names from the manifest's `exec`, best first. The first one on the user's PATH runs. */
  programs: string[];
  args: string[];
  env?: Record<string, string>;
  extras?: Extras;
}

export interface Runner {
  /** The language of `source` if it is code, whether or not this plugin can run it. */
  recognise(source: Source): Language | undefined;
  /** `undefined` leaves the source to another runner. */
  plan(source: Source): Launch | undefined;
}

/** Export the result as `runner`. An exception in `recognise` is logged, and is no answer. */
export function defineRunner(runner: Runner): object {
  return {
    recognise: (source: Source) =>
      exportedOr(null, () => option(synchronous(runner.recognise(source)), "a language", language)),
    plan: (source: Source) =>
      exported(() => option(synchronous(runner.plan(source)), "a launch", launch)),
  };
}

function language(given: Language) {
  return { name: text(given.name, "`name`"), extension: text(given.extension, "`extension`") };
}

function launch(given: Launch) {
  return {
    language: text(given.language, "`language`"),
    file: text(given.file, "`file`"),
    support: pairs(Object.entries(given.support ?? {}), "`support`"),
    programs: list(given.programs, "`programs`", text),
    args: list(given.args, "`args`", text),
    env: pairs(Object.entries(given.env ?? {}), "`env`"),
    extras: pairs(given.extras, "`extras`"),
  };
}
