// The conversation: what is stored of it, and what is streaming.

import { type Call, CallState, type Exchange, Role } from "../generated/cas_pb";

/** Older ones make way. */
const MOST_BLOCKS = 400;

export interface Entry {
  role: Role;
  text: string;
  /** The id of the call that it shows, while that is running. */
  call?: string;
}

export class Chat {
  /** By request, oldest first. */
  readonly blocks = new Map<bigint, Entry[]>();
  private notes = 0n;

  /** A line that belongs to no message. */
  note(role: Role, text: string): void {
    this.add(--this.notes, role, text);
  }

  add(request: bigint, role: Role, text: string): void {
    this.block(request).push({ role, text });
  }

  stream(request: bigint, role: Role, text: string): void {
    const last = this.block(request).at(-1);
    if (last?.role === role) last.text += text;
    else if (text !== "") this.add(request, role, text);
  }

  retract(request: bigint): void {
    const entries = this.block(request);
    if (entries.at(-1)?.role === Role.ASSISTANT) entries.pop();
  }

  call(request: bigint, { id, title, state, text }: Call): void {
    const entries = this.block(request);
    const known = entries.findIndex((entry) => entry.call === id);
    entries[known < 0 ? entries.length : known] = {
      role: state === CallState.FAILED ? Role.FAILED_CALL : Role.CALL,
      text: `${title}\n${text}`,
      call: state === CallState.RUNNING ? id : undefined,
    };
  }

  settle({ request, messages }: Exchange): void {
    this.block(request);
    this.blocks.set(
      request,
      messages.map(({ role, text }) => ({ role, text })),
    );
  }

  private block(request: bigint): Entry[] {
    const entries = this.blocks.get(request) ?? [];
    this.blocks.set(request, entries);
    const [oldest] = this.blocks.keys();
    if (oldest !== undefined && this.blocks.size > MOST_BLOCKS) this.blocks.delete(oldest);
    return entries;
  }
}
