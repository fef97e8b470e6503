import type { OutputStream } from "wasi:io/streams@0.2.12";

/** A stream traps on a write that is larger than it has offered to take. */
export function writeAll(stream: OutputStream, bytes: Uint8Array): void {
  using ready = stream.subscribe();
  for (let at = 0; at < bytes.length; ) {
    ready.block();
    const piece = bytes.subarray(at, at + Number(stream.checkWrite()));
    stream.write(piece);
    at += piece.length;
  }
  stream.blockingFlush();
}
