import type { ErrorCode } from "wasi:http/types@0.2.12";
import { type Pollable, poll } from "wasi:io/poll@0.2.12";

import { PluginError } from "../error";

export function wait(source: { subscribe(): Pollable }, deadline: Pollable | undefined): void {
  using ready = source.subscribe();
  const late = Array.from(poll(deadline ? [ready, deadline] : [ready])).includes(1);
  if (late) throw unavailable("timeout", "the server did not answer in time");
}

export function transportError(code: ErrorCode | null): PluginError {
  if (code?.tag === "HTTP-request-denied") {
    return new PluginError("the host refused the request", { kind: "denied" });
  }
  if (code?.tag === "internal-error" && typeof code.val === "string") {
    return unavailable("unreachable", code.val);
  }
  if (code?.tag.startsWith("HTTP-request-")) return badRequest(`cannot send it: ${code.tag}`);
  return unavailable("cut", "the connection was lost; the reply is incomplete");
}

export function badRequest(message: string): PluginError {
  return new PluginError(message, { kind: "invalid", code: "bad-request" });
}

function unavailable(code: string, message: string): PluginError {
  return new PluginError(message, { kind: "unavailable", code });
}
