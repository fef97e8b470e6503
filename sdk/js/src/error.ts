/**
 * - `invalid`: the request or the configuration is wrong. Repeating it cannot help.
 * - `denied`: a right or a credential is missing.
 * - `unavailable`: a service could not be reached or is busy. It may work later.
 * - `failed`: anything else.
 */
export type ErrorKind = "invalid" | "denied" | "unavailable" | "failed";

/** What the host's functions throw, and what a plugin throws to fail in its own words. */
export class PluginError extends Error {
  override readonly name = "PluginError";
  readonly kind: ErrorKind;
  /** A stable word for programs. By default it is the kind. */
  readonly code: string;

  constructor(message: string, options: { kind?: ErrorKind; code?: string } = {}) {
    super(message);
    this.kind = options.kind ?? "failed";
    this.code = options.code ?? this.kind;
  }

  /** The user has asked for something that cannot be done. */
  static invalid(message: string): PluginError {
    return new PluginError(message, { kind: "invalid" });
  }
}
