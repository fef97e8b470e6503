// The part of WASI that the SDK calls.

declare module "wasi:io/poll@0.2.12" {
  export class Pollable {
    block(): void;
    [Symbol.dispose](): void;
  }
  export function poll(awaited: Pollable[]): ArrayLike<number>;
}

declare module "wasi:io/streams@0.2.12" {
  import type { Pollable } from "wasi:io/poll@0.2.12";

  export type StreamError = { tag: "closed" } | { tag: "last-operation-failed"; val: Disposable };
  export class InputStream {
    read(length: bigint): Uint8Array;
    subscribe(): Pollable;
    [Symbol.dispose](): void;
  }
  export class OutputStream {
    checkWrite(): bigint;
    write(bytes: Uint8Array): void;
    blockingFlush(): void;
    subscribe(): Pollable;
    [Symbol.dispose](): void;
  }
}

declare module "wasi:cli/stderr@0.2.12" {
  import type { OutputStream } from "wasi:io/streams@0.2.12";

  export function getStderr(): OutputStream;
}

declare module "wasi:clocks/monotonic-clock@0.2.12" {
  import type { Pollable } from "wasi:io/poll@0.2.12";

  export function subscribeDuration(nanoseconds: bigint): Pollable;
}

declare module "wasi:random/random@0.2.12" {
  export function getRandomU64(): bigint;
}

declare module "wasi:http/types@0.2.12" {
  import type { Pollable } from "wasi:io/poll@0.2.12";
  import type { InputStream, OutputStream } from "wasi:io/streams@0.2.12";

  export interface ErrorCode {
    tag: string;
    val?: unknown;
  }
  export function httpErrorCode(cause: Disposable): ErrorCode | null;

  export class Fields {
    static fromList(entries: [string, Uint8Array][]): Fields;
    entries(): [string, Uint8Array][];
    [Symbol.dispose](): void;
  }
  export class OutgoingRequest {
    constructor(headers: Fields);
    setMethod(method: { tag: "other"; val: string }): void;
    setScheme(scheme: { tag: "HTTP" | "HTTPS" }): void;
    setAuthority(authority: string): void;
    setPathWithQuery(path: string): void;
    body(): OutgoingBody;
    [Symbol.dispose](): void;
  }
  export class OutgoingBody {
    static finish(body: OutgoingBody, trailers: null): void;
    write(): OutputStream;
    [Symbol.dispose](): void;
  }
  export class FutureIncomingResponse {
    subscribe(): Pollable;
    get(): {
      tag: "ok";
      val: { tag: "ok"; val: IncomingResponse } | { tag: "err"; val: ErrorCode };
    };
    [Symbol.dispose](): void;
  }
  export class IncomingResponse {
    status(): number;
    headers(): Fields;
    consume(): IncomingBody;
    [Symbol.dispose](): void;
  }
  export class IncomingBody {
    stream(): InputStream;
    [Symbol.dispose](): void;
  }
}

declare module "wasi:http/outgoing-handler@0.2.12" {
  import type { FutureIncomingResponse, OutgoingRequest } from "wasi:http/types@0.2.12";

  export function handle(request: OutgoingRequest, options: null): FutureIncomingResponse;
}
