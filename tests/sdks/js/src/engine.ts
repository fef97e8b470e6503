import type { Handler } from "cas-sdk";
import * as state from "cas-sdk/state";

const seenAtTheTopLevel = Math.random();
const topLevelFault = faultOf(() => state.keys());

function faultOf(action: () => unknown): string {
  try {
    return `no error: ${String(action())}`;
  } catch (error) {
    return String(error);
  }
}

export const engine: Record<string, Handler> = {
  "top-level": () => topLevelFault,
  log() {
    const loop: unknown[] = [];
    loop.push(loop);
    console.log("é".repeat(50_000), loop, { big: 1n }, new Error("logged"), undefined);
    return "logged";
  },
  random() {
    const numbers = [seenAtTheTopLevel, ...Array.from({ length: 99 }, Math.random)];
    return `${new Set(numbers.filter((number) => number >= 0 && number < 1)).size}`;
  },
  "byte-by-byte"() {
    const [decoder, bytes] = [new TextDecoder(), new TextEncoder().encode("\ufeffaé一😀")];
    return [...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join("");
  },
  "round-trip"() {
    const text = "aé一😀%".repeat(50_000);
    return `${new TextDecoder().decode(new TextEncoder().encode(text)) === text}`;
  },
  malformed: () => new TextDecoder().decode(Uint8Array.of(0xff, 97, 0xe4, 0xb8, 98, 0xf0, 0x9f)),
  fatal: () => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(0xff)),
};
