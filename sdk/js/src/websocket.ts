/**
 * One WebSocket at a time, which is closed when the call ends. Needs `websocket = true`, and the
 * right to the origin as for HTTP: `wss://a.example` counts as `https://a.example`.
 */

import * as host from "cas:websocket/websocket@0.1.0";

import { imported } from "./internal/boundary";
import { text, u32 } from "./internal/lower";

/** A text message or a binary one, of at most 4 MiB. */
export type Message = string | Uint8Array;

/** It replaces the WebSocket that is open, and follows no redirect. */
export function open(url: string): void {
  imported(() => host.open(text(url, "a URL")));
}

export function send(message: Message): void {
  const lowered: host.Message =
    message instanceof Uint8Array
      ? { tag: "binary", val: message }
      : { tag: "text", val: text(message, "a message") };
  imported(() => host.send(lowered));
}

/**
 * Returns `undefined` if nothing has come in that time, or in a minute. Once the connection is
 * over, it fails with the code `closed`.
 */
export function receive(timeoutMs: number): Message | undefined {
  return imported(() => host.receive(u32(timeoutMs, "`timeoutMs`")))?.val;
}
