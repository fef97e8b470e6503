// The chat's messages. The backend works out every change, and this file applies its patches.

import { type Patch, Role } from "../generated/cas_pb";

/** When the chat has more blocks than this, the oldest is dropped. */
const MOST_BLOCKS = 400;

/** One message in the chat. */
export interface Entry {
  role: Role;
  text: string;
  /** Whether it shows a tool call that has not ended. */
  isRunning?: boolean;
}

/** Where a message is: its request, and its index among that request's messages. */
interface Place {
  request: bigint;
  at: bigint;
}

export class Chat {
  /** The messages of each request, oldest request first. Each note has a negative key. */
  readonly blocks = new Map<bigint, Entry[]>();
  private notes = 0n;
  private lastReplyPlace?: Place;

  /** The text of the message that the latest `last_reply` patch named. */
  get lastReply(): string | undefined {
    return this.lastReplyPlace && this.entry(this.lastReplyPlace)?.text;
  }

  /** Applies those of one event's patches that change the chat, and ignores the others. */
  apply(patches: Patch[]): void {
    for (const { of } of patches) {
      switch (of.case) {
        case "put": {
          const { request, at, message, isRunning } = of.value;
          if (!message) break;
          const { role, text } = message;
          this.block(request).splice(Number(at), 1, { role, text, isRunning });
          break;
        }
        case "append": {
          const entry = this.entry(of.value);
          if (entry) entry.text += of.value.text;
          break;
        }
        case "remove":
          this.blocks.get(of.value.request)?.splice(Number(of.value.at), 1);
          break;
        case "settle": {
          const entries = of.value.messages.map(({ role, text }) => ({ role, text }));
          this.setBlock(of.value.request, entries);
          break;
        }
        case "note":
          this.note(of.value.role, of.value.text);
          break;
        case "lastReply": {
          const { request, at } = of.value;
          this.lastReplyPlace = request === undefined ? undefined : { request, at };
          break;
        }
      }
    }
  }

  /** Adds a message that belongs to no request at the end of the chat. */
  note(role: Role, text: string): void {
    this.setBlock(--this.notes, [{ role, text }]);
  }

  /**
   * Shows a draft that could not be stored, just above the error that ended its turn. Call it only
   * after the turn has ended, because the backend's indexes do not count this message.
   */
  showUnstoredDraft(request: bigint, text: string): void {
    this.block(request).splice(-1, 0, { role: Role.UNFINISHED, text });
  }

  private entry({ request, at }: Place): Entry | undefined {
    return this.blocks.get(request)?.[Number(at)];
  }

  private block(request: bigint): Entry[] {
    return this.blocks.get(request) ?? this.setBlock(request, []);
  }

  private setBlock(request: bigint, entries: Entry[]): Entry[] {
    this.blocks.set(request, entries);
    const [oldest] = this.blocks.keys();
    if (oldest !== undefined && this.blocks.size > MOST_BLOCKS) this.blocks.delete(oldest);
    return entries;
  }
}
