// The messages that wait in the engine, or that it holds because they were not sent.

import type { WaitingMessage } from "../generated/cas_pb";
import { workbench } from "./backend";
import type { Session } from "./session";
import { writer } from "./writer";

/**
 * How many of its own request ids a browser tab remembers. This is more than can wait in a session.
 */
const MOST_REMEMBERED = 256;

export class WaitingMessages {
  /** The latest `waiting` event. */
  private all: WaitingMessage[] = [];
  /** The ids of the latest messages from this browser tab. They survive a reload. */
  private own: string[];
  private readonly key = `cas-sent:${writer}`;
  /** The ids whose words return to the field once the engine has held them. */
  private stopped = new Set<string>();
  private readonly removing = new Set<bigint>();

  constructor(private readonly session: Session) {
    this.own = sessionStorage.getItem(this.key)?.split(" ") ?? [];
  }

  /** The waiting and held messages, oldest first, without those that are being removed. */
  get messages(): WaitingMessage[] {
    return this.all.filter(({ request }) => !this.removing.has(request));
  }

  has(id: bigint): boolean {
    return this.all.some(({ request }) => request === id);
  }

  isOwn(id: bigint): boolean {
    return this.own.includes(String(id));
  }

  markOwn(id: bigint): void {
    this.own = [...this.own, String(id)].slice(-MOST_REMEMBERED);
    sessionStorage.setItem(this.key, this.own.join(" "));
  }

  update(all: WaitingMessage[]): void {
    this.all = all;
    for (const id of this.removing) if (!this.has(id)) this.removing.delete(id);
    // They return together, so that they keep their order.
    const stopped = this.messages.filter(({ request }) => this.stopped.has(String(request)));
    if (stopped.every(({ isHeld }) => isHeld)) this.putBack(stopped);
  }

  /** Stops everything in the engine. This tab's waiting messages then return to the field. */
  async stopAll(): Promise<void> {
    const held = this.all.filter(({ isHeld }) => isHeld).map(({ request }) => String(request));
    this.stopped = new Set(this.own.filter((id) => !held.includes(id)));
    const reply = await this.session.call((context) => workbench.cancel({ context }));
    if (!reply) this.stopped.clear();
  }

  /**
   * Moves messages back to the field. The text is put there before the engine is asked to remove
   * them, so that a failure loses nothing.
   */
  putBack(messages: WaitingMessage[]): void {
    this.session.field.putBack(messages.map(({ text }) => ({ text })));
    messages.forEach(({ request }) => void this.remove(request));
  }

  async remove(message: bigint): Promise<void> {
    this.stopped.delete(String(message));
    this.removing.add(message);
    const reply = await this.session.call((context) => workbench.cancel({ context, message }));
    if (!reply) this.removing.delete(message);
  }
}
