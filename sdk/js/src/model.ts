/** The user's model. Needs `model = TOKENS`, the budget for one run of a command. */

import * as host from "cas:model/model@0.1.0";

import { imported } from "./internal/boundary";
import { option, text, u32 } from "./internal/lower";

export interface Options {
  system?: string;
  /** The longest answer. The host lowers it to what is left of the budget. */
  maxTokens?: number;
}

export interface Answer {
  text: string;
  /** What the prompt and the answer together took from the budget. */
  tokens: number;
}

/** An answer that was cut short or refused is an error. */
export function ask(prompt: string, options: Options = {}): Answer {
  const question = {
    prompt: text(prompt, "a prompt"),
    system: option(options.system, "`system`", text),
    maxTokens: option(options.maxTokens, "`maxTokens`", u32),
    extras: [],
  };
  return imported(() => host.ask(question));
}
