// What the engine lacks. The build runs this ahead of the plugin and its dependencies.

import { getRandomU64 } from "wasi:random/random@0.2.12";

import { console as log } from "./console";
import * as utf8 from "./utf8";

declare global {
  var console: typeof log;
  var TextDecoder: typeof utf8.TextDecoder;
  var TextEncoder: typeof utf8.TextEncoder;
  type TextDecoder = utf8.TextDecoder;
  type TextEncoder = utf8.TextEncoder;
}

globalThis.console = log;
globalThis.TextDecoder = utf8.TextDecoder;
globalThis.TextEncoder = utf8.TextEncoder;

// The engine's own generator is seeded during the build, so every run would repeat its numbers.
Math.random = () => Number(getRandomU64() >> 11n) / 2 ** 53;
