// What a hook may return.

import type { EventName, Turn } from "./events";
import type { ImportAnswer, Offer } from "./findings";

/** The fields that this event takes. From a hook that only watches, only `notice` counts. */
export type Verdict<Name extends EventName> = Partial<
  Pick<VerdictFields, FieldsOf<Name>> & Record<Exclude<keyof VerdictFields, FieldsOf<Name>>, never>
>;

type FieldsOf<Name> =
  | "notice"
  | "would_approve"
  | (Name extends keyof Steering ? Steering[Name] : never);

interface Steering {
  "session-start": "context";
  message: "deny" | "text" | "context";
  "agent-start": "system" | "context" | "autonomy";
  request: "deny" | "context" | "system" | "messages" | "tools" | "model";
  "tool-call": "deny" | "ask" | "arguments" | "stop";
  "tool-result": "result" | "context" | "instructions" | "stop";
  approval: "deny";
  compact: "summary" | "context";
  "turn-end": "continue";
  export: "deny" | "text" | "result";
  discover: "offers";
  import: "import";
}

export interface VerdictFields {
  /** Stops a message, a request, a call or an approval, for this reason. */
  deny: string;
  /** Has the user asked before a call, for this reason. */
  ask: string;
  /** Ends the turn at a call or its result, for this reason. */
  stop: string;
  /** Text for the model. */
  context: string;
  /** Texts that the model gets once in a conversation, after a call's result. */
  instructions: string[];
  /** Lines for the user. */
  notice: string;
  /** The agent's next message, at the end of its turn. */
  continue: string;
  /** What takes the place of the transcript. */
  summary: string;
  /** What a hook on `discover` has found. */
  offers: Offer[];
  /** What a hook on `import` makes of a folder. Without it, the next hook is asked. */
  import: ImportAnswer;
  /** Reports that a program behind the hook has tried to approve something. cas only logs that. */
  would_approve: true;

  // Each of the rest replaces the event's field of the same name.
  text: string;
  arguments: Record<string, unknown>;
  result: string;
  system: string;
  messages: Turn[];
  /** It can only leave tools out. */
  tools: string[];
  model: string;
  autonomy: string;
}
