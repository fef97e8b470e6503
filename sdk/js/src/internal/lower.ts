// The engine traps on a value that does not fit its WIT type, and on half a surrogate pair. So all
// that goes to the host passes through here, and a mistake is an exception that names the value.

import type { Extras } from "../types";

export function mismatch(what: string, wanted: string, value: unknown): TypeError {
  const shown = typeof value === "number" || value == null ? String(value) : typeof value;
  return new TypeError(`${what} must be ${wanted}, not ${shown}`);
}

export function text(value: unknown, what: string): string {
  if (typeof value !== "string") throw mismatch(what, "a string", value);
  return value.toWellFormed();
}

/** A number or a boolean counts as its text. */
export function cell(value: unknown, what: string): string {
  const scalar = ["number", "bigint", "boolean"].includes(typeof value);
  return text(scalar ? String(value) : value, what);
}

/** A string counts as UTF-8. */
export function bytes(value: unknown, what: string): Uint8Array {
  return value instanceof Uint8Array ? value : new TextEncoder().encode(text(value, what));
}

export function binary(value: unknown, what: string): Uint8Array {
  if (value instanceof Uint8Array) return value;
  throw mismatch(what, "a Uint8Array", value);
}

export function json(value: unknown, what: string): string {
  const written = JSON.stringify(value, (_key, each: unknown) =>
    typeof each === "string" ? each.toWellFormed() : each,
  ) as string | undefined;
  if (written === undefined) throw mismatch(what, "a JSON value", value);
  return written;
}

/** An absent one is false. */
export function flag(value: unknown, what: string): boolean {
  if (value == null || typeof value === "boolean") return value ?? false;
  throw mismatch(what, "a boolean", value);
}

export function u32(value: unknown, what: string): number {
  if (typeof value === "number" && value >= 0 && value < 2 ** 32) return Math.floor(value);
  throw mismatch(what, "a number from 0 to 4294967295", value);
}

export function u64(value: unknown, what: string): bigint {
  if (typeof value === "number" && value >= 0 && value < 2 ** 64) return BigInt(Math.floor(value));
  throw mismatch(what, "a finite number of 0 or more", value);
}

export function oneOf<T extends string>(value: T, choices: readonly T[], what: string): T {
  if (choices.includes(value)) return value;
  throw new TypeError(`${what} must be one of ${choices.join(", ")}`);
}

export function option<T, U>(
  value: T | null | undefined,
  what: string,
  lower: (value: T, what: string) => U,
): U | null {
  return value == null ? null : lower(value, what);
}

export function list<T, U>(
  values: Iterable<T>,
  what: string,
  lower: (value: T, what: string) => U,
): U[] {
  const given: unknown = values;
  if (typeof given !== "object" || given === null || !(Symbol.iterator in given)) {
    throw mismatch(what, "an array", given);
  }
  return Array.from(values, (value) => lower(value, `each of ${what}`));
}

export function pairs(values: Iterable<[string, string]> | undefined, what: string): Extras {
  return list(values ?? [], what, ([name, value], each) => [text(name, each), text(value, each)]);
}
