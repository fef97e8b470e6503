/**
 * A small blocking client. Needs `http = [ORIGINS]`, or a provider's `endpoint = true`.
 *
 * The host sends each request. It checks the origin, adds secrets, follows redirects and applies
 * the user's proxy and certificates.
 */

export { type Options, request } from "./http/request";
export type { Response } from "./http/response";
