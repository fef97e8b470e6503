/**
 * The channel role: speak a chat service's protocol. Needs a `[[channels]]` entry. The host admits
 * senders, stores, splits, paces, retries and reconnects.
 */

import * as host from "cas:channel/inbox@0.1.0";

import { exported, imported, synchronous } from "./internal/boundary";
import { flag, option, pairs, text } from "./internal/lower";
import type { Extras } from "./types";

export interface Account {
  /** As in the manifest. */
  name: string;
  /** The user's address or else the manifest's, with no `/` at its end. */
  endpoint: string;
  appId: string;
  extras: Extras;
}

export interface Post {
  /** The same in every attempt, for a service that can drop repeats. */
  id: string;
  chat: string;
  /** Plain text of at most the manifest's `message-bytes`. It must not become markup. */
  text: string;
  extras: Extras;
}

export interface Message {
  /** The service's id. A message with an id that has come before is dropped. */
  id: string;
  /** Who wrote it, as the service vouches. Admission goes by this. */
  sender: string;
  /** What `send` needs in order to reach that chat, hours later too. */
  chat: string;
  isGroup?: boolean;
  /** Without the mention of the bot. A picture, a file and the like have none. */
  text?: string;
  extras?: Extras;
}

export interface Channel {
  /** Serves one connection until that ends. The host then calls it again, later if it failed. */
  listen(account: Account): undefined;
  /** Runs on another instance. The host tries it again, unless the error's kind is `invalid`. */
  send(account: Account, post: Post): undefined;
}

/** Export the result as `channel`. */
export function defineChannel(channel: Channel): object {
  return {
    listen: (account: Account) => exported(() => void synchronous(channel.listen(account))),
    send: (account: Account, post: Post) =>
      exported(() => void synchronous(channel.send(account, post))),
  };
}

/** Tells the host that the service has taken the connection. It works only inside `listen`. */
export function connected(): void {
  imported(() => host.connected());
}

/** Hands a message over, inside `listen`. Once this returns, the message may be acknowledged. */
export function deliver(message: Message): void {
  const lowered = {
    id: text(message.id, "`id`"),
    sender: text(message.sender, "`sender`"),
    chat: text(message.chat, "`chat`"),
    isGroup: flag(message.isGroup, "`isGroup`"),
    text: option(message.text, "`text`", text),
    extras: pairs(message.extras, "`extras`"),
  };
  imported(() => host.deliver(lowered));
}
