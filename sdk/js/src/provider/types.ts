// The records of `cas:provider/types`, whose WIT documents each field.

import type { Extras } from "../types";

export interface Connection {
  /** Which of the manifest's `providers` the user chose. */
  provider: string;
  /** The base URL, without a trailing slash. The host adds the user's key to requests for it. */
  endpoint: string;
  /** The context window that the user asked for, in tokens. */
  context: number | null;
  extras: Extras;
}

export interface Extension {
  name: string;
  /** JSON. */
  data: string;
}

/** What a model's reply can consist of. */
export type ReplyPart =
  | { tag: "text"; val: string }
  | { tag: "image"; val: { mediaType: string; data: Uint8Array } }
  | { tag: "reasoning"; val: { text: string; opaque?: string | null } }
  | { tag: "tool-call"; val: { id: string; name: string; arguments: string; extras?: Extras } }
  | { tag: "extension"; val: Extension };

export type Part =
  | ReplyPart
  | {
      tag: "tool-result";
      val: { callId: string; name: string; content: string; isError: boolean; extras: Extras };
    };

export interface Message {
  role: "user" | "assistant";
  parts: Part[];
  extras: Extras;
}

export interface Tool {
  name: string;
  description: string;
  /** A JSON Schema for the arguments. */
  schema: string;
  extras: Extras;
}

export interface Request {
  model: string;
  system: string;
  messages: Message[];
  tools: Tool[];
  maxOutputTokens: number | null;
  extras: Extras;
}

export interface Usage {
  /** The whole prompt, cached tokens included. */
  input: number;
  /** The whole reply, reasoning included. */
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
  /** The window that the service really used, where it tells. */
  context?: number;
  extras?: Extras;
}

export const STOP_REASONS = ["end", "tool-calls", "length", "refusal", "other"] as const;

export interface Finish {
  reason: (typeof STOP_REASONS)[number];
  /** The service's own word for it, or its explanation. */
  detail?: string;
  usage?: Usage;
  /** The whole reply in order. It has tool calls only if `reason` is `tool-calls`. */
  parts: ReplyPart[];
  extras?: Extras;
}

export type Event =
  | { tag: "text" | "reasoning"; val: string }
  | { tag: "text-was-reasoning" }
  | { tag: "retry"; val: { cause: string; delayMs: number } }
  | { tag: "progress"; val: { status: string; done: number; total: number } }
  | { tag: "extension"; val: Extension };

export interface Model {
  id: string;
  /** The window that a request gets, in tokens. */
  context?: number;
  /** Such as `tools`, `vision` and `thinking`. */
  abilities?: string[];
  extras?: Extras;
}
