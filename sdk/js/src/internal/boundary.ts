// Errors as they cross between the plugin and the host, in both directions.

import { type ErrorKind, PluginError } from "../error";
import { format } from "./format";

interface WitError {
  kind: ErrorKind;
  code: string;
  message: string;
}

const KINDS: readonly ErrorKind[] = ["invalid", "denied", "unavailable", "failed"];

/** What must be released when the host's call ends, if it has not been by then. */
export const unreleased = new Set<Disposable>();
let called = false;

/** The WIT error of an import that has thrown. */
export function payload(thrown: unknown): unknown {
  return thrown instanceof Error && "payload" in thrown ? thrown.payload : undefined;
}

/** Top-level code may run during the build, where there is no host. */
export function requireHost(): void {
  if (!called) throw new Error("cas cannot be called from a module's top level; use a handler");
}

/** Calls one of the host's `cas:*` functions. */
export function imported<T>(call: () => T): T {
  requireHost();
  try {
    return call();
  } catch (thrown) {
    const error = payload(thrown) as WitError | undefined;
    throw error ? new PluginError(error.message, error) : thrown;
  }
}

/** Answers a call whose WIT has no way to fail: an exception is logged, and gives `otherwise`. */
export function exportedOr<T>(otherwise: T, answer: () => T): T {
  try {
    return serve(answer);
  } catch (thrown) {
    console.error(thrown);
    return otherwise;
  }
}

/** Answers a call that returns a WIT `result`. */
export function exported<T>(answer: () => T): T {
  try {
    return serve(answer);
  } catch (thrown) {
    if (!(thrown instanceof PluginError)) console.error(thrown);
    throw Object.assign(new Error(), { payload: lowerError(thrown) });
  }
}

/** The engine runs no promise jobs during a call, so a promise would never settle. */
export function synchronous<T>(result: T): T {
  if (!(result instanceof Promise)) return result;
  throw new PluginError(
    "a handler cannot be async or return a promise; drop `async` and `await`, as the SDK blocks",
  );
}

function serve<T>(answer: () => T): T {
  called = true;
  try {
    return answer();
  } finally {
    for (const resource of unreleased) resource[Symbol.dispose]();
  }
}

function lowerError(thrown: unknown): WitError {
  const { kind, code } = thrown instanceof PluginError ? thrown : new PluginError("");
  const message = thrown instanceof Error ? thrown.message || thrown.name : thrown;
  return {
    kind: KINDS.includes(kind) ? kind : "failed",
    code: format([code]).toWellFormed(),
    message: format([message]).toWellFormed(),
  };
}
