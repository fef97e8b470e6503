import { subscribeDuration } from "wasi:clocks/monotonic-clock@0.2.12";
import { handle } from "wasi:http/outgoing-handler@0.2.12";
import {
  type ErrorCode,
  Fields,
  type FutureIncomingResponse,
  OutgoingBody,
  OutgoingRequest,
} from "wasi:http/types@0.2.12";

import { payload, requireHost } from "../internal/boundary";
import { option, text, u32 } from "../internal/lower";
import { writeAll } from "../internal/streams";
import { Response } from "./response";
import { badRequest, transportError, wait } from "./transport";

export interface Options {
  /** By default POST if there is a body, and otherwise GET. */
  method?: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  /** Sent as the body, with its content type. */
  json?: unknown;
  /**
   * Gives up after this long in all, with the code `timeout`. Without it, only the host's limit on
   * silence applies, and that ends the whole call.
   */
  timeoutMs?: number;
}

const URL_PARTS = /^(https?):\/\/([^/?#]+)\/?([^#]*)/i;
const NOT_IN_A_URL = /[^\w!$%&'()*+,./:;=?@[\]~-]+/g;

/** Returns once the response's headers have come, whatever its status. */
export function request(url: string, options: Options = {}): Response {
  requireHost();
  const timeout = option(options.timeoutMs, "`timeoutMs`", u32);
  const { headers, body } = content(options);
  const method = text(options.method ?? (body ? "POST" : "GET"), "`method`").toUpperCase();

  using resources = new DisposableStack();
  const deadline =
    timeout === null ? undefined : resources.use(subscribeDuration(BigInt(timeout) * 1_000_000n));
  using pending = send(outgoing(method, text(url, "a URL"), headers), body);
  wait(pending, deadline);
  const head = pending.get().val;
  if (head.tag === "err") throw transportError(head.val);
  return new Response(resources.use(head.val), deadline, resources.move());
}

function content({ headers = {}, body, json }: Options) {
  const named = new Map<string, string>();
  if (json !== undefined) named.set("content-type", "application/json");
  for (const [name, value] of Object.entries(headers)) {
    named.set(text(name, "a header").toLowerCase(), text(value, `the header ${name}`));
  }
  const given = json === undefined ? body : JSON.stringify(json);
  const bytes = given instanceof Uint8Array ? given : option(given, "`body`", encode);
  return { headers: named, body: bytes };
}

function encode(value: string, what: string): Uint8Array {
  return new TextEncoder().encode(text(value, what));
}

function outgoing(method: string, url: string, headers: Map<string, string>): OutgoingRequest {
  const [, scheme, authority, path] = URL_PARTS.exec(url) ?? [];
  if (!scheme || !authority) throw badRequest(`${url} is no http:// or https:// URL`);
  let request: OutgoingRequest | undefined;
  try {
    const fields = Fields.fromList([...headers].map(([name, it]) => [name, encode(it, name)]));
    request = new OutgoingRequest(fields);
    request.setMethod({ tag: "other", val: method });
    request.setScheme({ tag: scheme.toLowerCase() === "https" ? "HTTPS" : "HTTP" });
    request.setAuthority(authority);
    request.setPathWithQuery(`/${(path ?? "").replace(NOT_IN_A_URL, encodeURIComponent)}`);
    return request;
  } catch {
    request?.[Symbol.dispose]();
    const why = request ? "bad method or address" : "a header is malformed or not allowed";
    throw badRequest(`cannot request ${url}: ${why}`);
  }
}

function send(request: OutgoingRequest, bytes: Uint8Array | null): FutureIncomingResponse {
  using body = request.body();
  let pending;
  try {
    pending = handle(request, null);
  } catch (thrown) {
    throw transportError(payload(thrown) as ErrorCode);
  }
  try {
    if (bytes) {
      using stream = body.write();
      writeAll(stream, bytes);
    }
    OutgoingBody.finish(body, null);
  } catch {
    // When a write fails, the response tells why.
  }
  return pending;
}
