import { httpErrorCode, type IncomingResponse } from "wasi:http/types@0.2.12";
import type { Pollable } from "wasi:io/poll@0.2.12";
import type { InputStream, StreamError } from "wasi:io/streams@0.2.12";

import { PluginError } from "../error";
import { payload, unreleased } from "../internal/boundary";
import { transportError, wait } from "./transport";

const READ_BYTES = 64n << 10n;
const MAX_BODY_BYTES = 16 << 20;

/** Its body can be read once. It closes at the body's end, or at the latest with the call. */
export class Response {
  readonly status: number;
  /** Whether the status is 2xx. */
  readonly ok: boolean;
  readonly #headers: [string, Uint8Array][];
  readonly #stream: InputStream;
  readonly #deadline: Pollable | undefined;
  /** The host traps unless a child goes before its parent, which the collector does not ensure. */
  readonly #resources: DisposableStack;

  constructor(head: IncomingResponse, deadline: Pollable | undefined, resources: DisposableStack) {
    using headers = head.headers();
    this.#headers = headers.entries();
    this.status = head.status();
    this.ok = this.status >= 200 && this.status < 300;
    this.#stream = resources.use(resources.use(head.consume()).stream());
    this.#deadline = deadline;
    this.#resources = resources;
    unreleased.add(this);
  }

  /** The values of a repeated header are joined with commas. */
  header(name: string): string | undefined {
    const found = this.#headers.filter(([other]) => other.toLowerCase() === name.toLowerCase());
    const values = found.map(([, value]) => new TextDecoder().decode(value));
    return values.length > 0 ? values.join(", ") : undefined;
  }

  /** The body, piece by piece as it comes. */
  *chunks(): Generator<Uint8Array, void> {
    try {
      for (let chunk = this.#read(); chunk; chunk = this.#read()) {
        if (chunk.length > 0) yield chunk;
      }
    } finally {
      this.close();
    }
  }

  /** The body's lines as they come, without their endings: for event streams and JSON lines. */
  *lines(): Generator<string, void> {
    const decoder = new TextDecoder();
    let begun = "";
    for (const chunk of this.chunks()) {
      const pieces = decoder.decode(chunk, { stream: true }).split("\n");
      const last = pieces.pop() ?? "";
      for (const piece of pieces) {
        const line = begun + piece;
        begun = "";
        yield line.endsWith("\r") ? line.slice(0, -1) : line;
      }
      begun += last;
      if (begun.length > MAX_BODY_BYTES) throw tooLarge("a line of the response");
    }
    begun += decoder.decode();
    if (begun) yield begun;
  }

  /** The whole body, up to 16 MiB. */
  bytes(): Uint8Array {
    const placed: [Uint8Array, number][] = [];
    let length = 0;
    for (const chunk of this.chunks()) {
      placed.push([chunk, length]);
      length += chunk.length;
      if (length > MAX_BODY_BYTES) throw tooLarge("the response");
    }
    const whole = new Uint8Array(length);
    for (const [chunk, at] of placed) whole.set(chunk, at);
    return whole;
  }

  text(): string {
    return new TextDecoder().decode(this.bytes());
  }

  json(): unknown {
    return JSON.parse(this.text());
  }

  /** Gives up the rest of the body. A call may have about 200 responses open at once. */
  close(): void {
    this.#resources.dispose();
    unreleased.delete(this);
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #read(): Uint8Array | undefined {
    if (this.#resources.disposed) throw new TypeError("the response is closed or has been read");
    wait(this.#stream, this.#deadline);
    try {
      return this.#stream.read(READ_BYTES);
    } catch (thrown) {
      const error = payload(thrown) as StreamError | undefined;
      if (!error) throw thrown;
      if (error.tag === "closed") return undefined;
      using cause = error.val;
      throw transportError(httpErrorCode(cause));
    }
  }
}

function tooLarge(what: string): PluginError {
  return new PluginError(`${what} is larger than 16 MiB`, { code: "too-large" });
}
