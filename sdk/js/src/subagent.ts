/**
 * Runs an agent with a conversation of its own. Needs `subagent = TOKENS`, the budget for one call
 * of the plugin. What its tools do must also be within the plugin's own rights.
 */

import * as host from "cas:subagent/subagent@0.1.0";

import { imported } from "./internal/boundary";
import { list, option, text, u64 } from "./internal/lower";

export interface Options {
  /** Added to the agent's system prompt. */
  system?: string;
  /** The names of the tools that it gets. By default it has none. */
  tools?: readonly string[];
  /** It stops with the code `budget` before a request that would pass this. */
  maxTokens?: number;
}

export interface Report {
  /** Its last reply. */
  text: string;
  /** The tokens of all its prompts and replies. */
  tokens: number;
}

export function run(prompt: string, options: Options = {}): Report {
  const job = {
    prompt: text(prompt, "a prompt"),
    system: option(options.system, "`system`", text),
    tools: list(options.tools ?? [], "`tools`", text),
    maxTokens: option(options.maxTokens, "`maxTokens`", u64),
  };
  const report = imported(() => host.run(job));
  return { text: report.text, tokens: Number(report.tokens) };
}
