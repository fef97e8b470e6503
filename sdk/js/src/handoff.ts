/**
 * Hands a task to the user's agent. Needs `agent = true`. It works in a command, or in a tool that
 * does not declare `access = "none"` or `"write"`. The agent has its usual approvals, and the
 * plugin never sees its work.
 */

import * as host from "cas:subagent/handoff@0.1.0";

import { imported } from "./internal/boundary";
import { list, option, text, u32, u64 } from "./internal/lower";

export interface Options {
  /**
   * The name of a subagent that does the task in a conversation of its own. Its report is the
   * call's result. Without one the agent itself goes on, which only a command can ask for.
   */
  subagent?: string;
  /** Added to a subagent's system prompt. */
  system?: string;
  /** With a `*`, it is the first of the provider's models that fits, or else the usual one. */
  model?: string;
  /** Those of the agent's tools to keep, by default all. A name may have `*`. */
  tools?: readonly string[];
  /** The tools to leave out. */
  without?: readonly string[];
  maxRounds?: number;
  /** A subagent stops before a request that would pass this. */
  maxTokens?: number;
}

/** The task begins when the plugin's call has returned. */
export function handOver(prompt: string, options: Options = {}): void {
  const task = {
    prompt: text(prompt, "a prompt"),
    subagent: option(options.subagent, "`subagent`", text),
    system: option(options.system, "`system`", text),
    model: option(options.model, "`model`", text),
    tools: option(options.tools, "`tools`", (names, what) => list(names, what, text)),
    without: list(options.without ?? [], "`without`", text),
    maxRounds: option(options.maxRounds, "`maxRounds`", u32),
    maxTokens: option(options.maxTokens, "`maxTokens`", u64),
  };
  imported(() => host.handOver(task));
}
