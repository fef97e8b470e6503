/** The session's chat, and the tokens that it has used. Needs `conversation = true`. */

import * as host from "cas:conversation/conversation@0.1.0";

import { imported } from "./internal/boundary";
import { u32 } from "./internal/lower";

export interface Message {
  /** `call` is a tool call with part of its result. `other` comes from cas, a command or a run. */
  role: "user" | "assistant" | "call" | "other";
  text: string;
}

export interface Usage {
  /** The tokens of all prompts since the session was opened, cached ones included. */
  input: number;
  cached: number;
  output: number;
  /** The tokens of the conversation's last request and its reply. */
  context: number;
  /** The model's context window, if it is known. */
  window: number | undefined;
}

/** Returns the latest messages, oldest first, with credentials masked. It stops at 4 MiB. */
export function messages(most: number): Message[] {
  return imported(() => host.messages(u32(most, "`most`")));
}

export function usage(): Usage {
  const { input, cached, output, context, window } = imported(() => host.usage());
  return {
    input: Number(input),
    cached: Number(cached),
    output: Number(output),
    context,
    window: window ?? undefined,
  };
}
