// Takes this page's messages to the backend, in order. Words that do not get there return to the
// message field. A message never waits here for a turn to end: that is the engine's job.

import type { MessageInitShape } from "@bufbuild/protobuf";

import type { PromptSchema } from "../generated/cas_pb";
import { failure, requestId, workbench } from "./backend";
import type { Words } from "./field-storage";
import type { Key } from "./panes";
import { redraw } from "./screen";
import type { Session } from "./session";

interface Outgoing {
  id: bigint;
  text: string;
  /** What was taken from the message field. A button's command has none. */
  words?: Words;
  selected?: Key;
  /** Gives the reason why the session's mode forbids sending it, if there is one. */
  checkMode: () => Promise<string | undefined>;
  isStopped?: boolean;
}

export function promptOf(
  text: string,
  key: Key | undefined,
  avoidsAgent = false,
): MessageInitShape<typeof PromptSchema> {
  const selected =
    key === undefined
      ? undefined
      : typeof key === "bigint"
        ? { of: { case: "draft" as const, value: key } }
        : { of: { case: "tab" as const, value: key } };
  return { text, selected, history: true, attended: true, steer: true, workbench: avoidsAgent };
}

export class Outbox {
  /** The messages that the backend has not acknowledged yet, oldest first. */
  readonly messages: Outgoing[] = [];
  /** How many messages this page has sent. The chat scrolls to its end whenever this changes. */
  count = 0;
  /** Resolves when every message has arrived or has returned to the field. */
  drained = Promise.resolve();
  private stopping: Promise<unknown> = Promise.resolve();

  constructor(private readonly session: Session) {}

  /**
   * The tab or draft that the next message acts on. It is `undefined` if the message has to wait,
   * so that it acts on the result of the one before.
   */
  get selected(): Key | undefined {
    return this.session.turn || this.messages.length > 0 ? undefined : this.session.panes.selected;
  }

  /** Sends the field's text. If it may have arrived before, it keeps its id and so acts once. */
  sendTyped(): void {
    const fresh = requestId();
    const words = this.session.field.take(fresh);
    const id = BigInt(words.request ?? fresh);
    this.add({ id, text: words.text, words, selected: this.selected });
  }

  /** Sends the command of a tab's button. It names that tab even if it has to wait. */
  sendAbout(tab: string, text: string): void {
    this.add({ id: requestId(), text, selected: tab });
  }

  /** Sends the command of a plugin's button or key, and leaves the field as it is. */
  sendCommand(text: string): void {
    this.add({ id: requestId(), text, selected: this.selected });
  }

  /** Stops the running message, the waiting ones, and those that are still being sent. */
  stop(): void {
    this.messages.forEach((message) => (message.isStopped = true));
    this.stopping = this.session.waiting.stopAll();
  }

  private add(message: Omit<Outgoing, "checkMode">): void {
    this.messages.push({ ...message, checkMode: this.session.mode.guard() });
    this.count++;
    this.session.side = "chat";
    if (this.messages.length === 1) this.drained = this.drain();
    redraw();
  }

  private async drain(): Promise<void> {
    const { messages, session } = this;
    for (let next = messages[0]; next; next = messages[0]) {
      const problem = await this.deliver(next).catch((cause: unknown) => {
        const { code, text } = failure(cause);
        // The backend has refused it, so a second try is a new request.
        if (code !== undefined && next.words) next.words.request = undefined;
        return text;
      });
      if (problem === undefined) {
        messages.shift();
        if (next.words) session.field.release(next.words);
      } else {
        // The later messages may depend on this one, so they return with it.
        const words = messages.splice(0).flatMap((message) => message.words ?? []);
        session.field.putBack(words);
        session.say(words.length > 0 ? `${problem}\nYour message is back in the field.` : problem);
      }
      redraw();
    }
  }

  /** Returns the reason why the message was not sent, if it was not. */
  private async deliver(message: Outgoing): Promise<string | undefined> {
    const { session } = this;
    await this.stopping;
    if (!(await session.storeTyping())) return "Your last edit is not stored yet.";
    const problem = await message.checkMode();
    if (problem !== undefined) return problem;
    if (message.isStopped) return "Stopped.";

    const context = { ...session.context, requestId: message.id };
    session.waiting.markOwn(message.id);
    const prompt = promptOf(message.text, message.selected, message.words?.avoidsAgent);
    const isRepeat = await workbench.send({ context, prompt }).then(
      (accepted) => accepted.isRepeat,
      // The first try arrived, and named another tab than this one does.
      (cause: unknown) => failure(cause).code === "request-id" || Promise.reject(cause),
    );
    if (isRepeat) session.say("That message had already arrived.");
    // The Stop may have overtaken it.
    if (message.isStopped) await session.waiting.stopAll();
    return undefined;
  }
}
