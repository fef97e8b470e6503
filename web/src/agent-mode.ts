// The session's agent mode and autonomy. The engine owns both, and the page shows what it reports.

import { Autonomy, type Mode } from "../generated/cas_pb";
import { failure, requestId, workbench } from "./backend";
import type { Session } from "./session";

const NOT_CHANGED = "The mode could not be changed.";
/** The autonomy levels, from least to most. */
export const LEVELS = [Autonomy.SUGGEST, Autonomy.CONFIRM, Autonomy.RUN];

export function levelName(level: Autonomy): string {
  return Autonomy[level].toLowerCase();
}

export class AgentMode {
  /** The latest `mode` event. */
  current?: Mode;
  /** The latest change that the page has requested, while it is in progress. */
  private pending?: { autonomy?: Autonomy; succeeded: Promise<boolean> };

  constructor(private readonly session: Session) {}

  /** Whether the text in the message field would go to the agent. */
  get isForAgent(): boolean {
    return this.current?.agent === true && !this.session.field.avoidsAgent;
  }

  /**
   * Applies a `mode` event. If another client turned agent mode on, text that the user has already
   * begun still goes to the workbench.
   */
  update(mode: Mode): void {
    const { turn, waiting, field } = this.session;
    const isOwnDoing = this.pending !== undefined || (turn !== undefined && waiting.isOwn(turn.id));
    if (mode.agent && this.current?.agent === false && !isOwnDoing) field.keepFromAgent();
    this.current = mode;
  }

  /** Returns whether the session is in agent mode once the page's own changes have been made. */
  async willBeAgent(): Promise<boolean> {
    await this.pending?.succeeded;
    return this.current?.agent === true;
  }

  toggleAgent(): void {
    this.change({ agent: !this.isForAgent });
    this.session.field.allowAgent();
  }

  /** Asks the engine for a change. Changes reach it in the order in which they were made. */
  change(wanted: { agent?: boolean; autonomy?: Autonomy }): void {
    const { session, pending: earlier } = this;
    const request = async (): Promise<boolean> => {
      const earlierSucceeded = (await earlier?.succeeded) ?? true;
      const context = { ...session.context, requestId: requestId() };
      const refusal = await workbench
        .setMode({ context, ...wanted })
        .then(() => session.feed.catchUp())
        .then(() => undefined, failure);
      if (refusal) session.say(`${NOT_CHANGED} ${refusal.text}`);
      if (this.pending === pending) this.pending = undefined;
      return earlierSucceeded && !refusal;
    };
    const pending = { autonomy: wanted.autonomy ?? earlier?.autonomy, succeeded: request() };
    this.pending = pending;
  }

  /**
   * Notes the mode that the user expects as they send a message. The function that it returns
   * brings the page up to date, and then gives the reason not to send the message, if there is one.
   */
  guard(): () => Promise<string | undefined> {
    const { pending } = this;
    const expected = pending?.autonomy ?? this.current?.autonomy;
    return async () => {
      if ((await pending?.succeeded) === false) return NOT_CHANGED;
      await this.session.feed.catchUp();
      const actual = this.current?.autonomy;
      if (expected === undefined || actual === undefined) return undefined;
      const isWider = LEVELS.indexOf(actual) > LEVELS.indexOf(expected);
      return isWider ? `The autonomy has been changed to ${levelName(actual)}.` : undefined;
    };
  }
}
