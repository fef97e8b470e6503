// What a hook gets. The fields are named as in the event's JSON, which is the same in any language.

import type { TabKind } from "../types";

/** An event with the fields that every event has, such as `Event<"tool-call">`. */
export type Event<Name extends EventName> = Events[Name] & {
  event: Name;
  session: string;
  directory: string;
  /** The plugin whose subagent the event belongs to, if any. */
  subagent?: string | null;
};

export type EventName = keyof Events;

/** Each event's own fields. */
export interface Events {
  "session-start": { resumed: boolean };
  "session-end": { resumed: boolean };
  message: { text: string };
  "agent-start": {
    task: string;
    /** The system prompt as the earlier hooks have left it. */
    system: string;
    /** The project's absolute path. */
    project: string;
    os: string;
    autonomy: string;
    attended: boolean;
    /** Whether the model gets the few tools of a small one. */
    small_model: boolean;
    /** The titles of the tabs without a file that the task names. */
    tabs: string[];
    /** The names of the agent's tools. */
    tools: string[];
  };
  request: { purpose: Purpose; model: string; system: string; messages: Turn[]; tools: string[] };
  reply: { purpose: Purpose; model: string; text: string; calls: ToolCall[]; usage: Usage | null };
  "tool-call": ToolCall;
  "tool-result": ToolCall & {
    result: string;
    is_error: boolean;
    /** The result as a JSON value, if the tool has given one. */
    data?: unknown;
    /** The project's absolute path. */
    project: string;
    /** The file or folder that the tool declares that it works on. */
    path?: string | null;
    /** The files that the call has changed, relative to the project. */
    changed: string[];
  };
  approval: {
    kind: ApprovalKind;
    tool?: string | null;
    plugin?: string | null;
    /** The question. */
    text: string;
    /** The exact command, arguments or diff. */
    shown?: string | null;
    attended: boolean;
  };
  compact: {
    /** The summary of what came before the transcript. It may be empty. */
    earlier: string;
    transcript: string;
    /** The most bytes of the transcript that should go into one request. */
    room: number;
    /** Whether the user has asked for it with `/compact`. */
    manual: boolean;
    /** What the user has typed after `/compact`. */
    instructions: string;
    /** What the earlier hooks want of the summary. */
    context?: string | null;
  };
  "turn-end": Ending & {
    changed: string[];
    /** Whether the agent has worked in the turn. */
    agent: boolean;
    millis: number;
    /** How often hooks have had the agent go on so far. Only a steering hook gets it. */
    continuations?: number;
  };
  export: {
    title: string;
    kind: TabKind;
    language: string | null;
    format: "md" | "html";
    text: string;
  };
  /** cas looks for skills, commands and agents. It has no fields of its own. */
  discover: object;
  /** The user imports what is in `directory`. There is no session, so `session` is empty. */
  import: {
    /** The name of the folder or the repository. */
    name: string;
    /** The plugin that the user has picked from a marketplace. */
    pick?: string | null;
    /** The `entry` of an earlier verdict that has led here. */
    entry?: unknown;
    /** Whether the user wants only the list of the plugins that it has. */
    listing?: boolean;
    /** Whether the user wants only other tools' MCP servers. `pick` is then a file. */
    servers?: boolean;
    /** Whether the directory is the user's own folder, and not a fetched copy. */
    in_place?: boolean;
  };
  "tab-change": { tab: string; title: string; kind: TabKind; version: number; author: string };
  "run-end": {
    tab: string;
    title: string;
    language: string;
    status: number | null;
    millis: number;
  };
  /** `name` is `job N` for a background job, or else the program of this plugin's process. */
  "job-end": { name: string; status: number | null };
  "subagent-start": Subagent & { prompt: string };
  "subagent-end": Subagent & Ending;
  "goal-change": { goal: number; objective: string; status: string; why: string };
  "model-change": {
    model: string;
    /** The kind of tab that the model is for, unless it is the default model. */
    kind?: string | null;
    /** The session's provider, if `/provider` or `/effort` has caused the event. */
    provider?: string;
  };
  timer: { name: string };
}

/** What a request is for. `plugin` is a plugin's own question, such as for a summary. */
export type Purpose = "agent" | "chat" | "tab" | "plugin";

export type ApprovalKind =
  | "command"
  | "write-file"
  | "write-tabs"
  | "read-secret"
  | "tool"
  | "host"
  | "remote"
  | "ports"
  | "question";

export interface ToolCall {
  tool: string;
  arguments: Record<string, unknown>;
}

/** One message of a request. The results of tools are the user's. */
export interface Turn {
  role: "user" | "assistant";
  parts: Part[];
}

/** A part with a `ref` can only be kept or left out. */
export type Part =
  | { type: "text"; text: string }
  | { type: "tool-call"; id: string; tool: string; arguments: unknown }
  | { type: "tool-result"; id: string; tool: string; result: string; is_error: boolean }
  | { type: "image"; ref: number }
  | { type: "reasoning"; ref: number; text: string };

/** Token counts, and their cost. */
export interface Usage {
  input: number;
  cached: number;
  output: number;
  /** The model's context window. Only a reply has it. */
  window?: number | null;
  /** The cost in dollars, if the price is known. */
  usd: number | null;
  /** What the session has cost so far. Only a reply has it. */
  session_usd?: number | null;
}

export interface Subagent {
  /** The name that a handed-over task gives it, or else the plugin whose own subagent it is. */
  name: string;
}

export interface Ending {
  outcome: "done" | "failed" | "cancelled";
  text: string;
  error?: string | null;
  usage: Usage;
}
