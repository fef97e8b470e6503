// Exchanges a code from `cas pair` for this device's own token.

import { backend, failure, saveToken } from "./backend";

const SPENT = "This pairing link has been used, or has expired. Run `cas pair` for a new one.";
const MALFORMED = "This pairing link is incomplete. Scan or copy it again.";

/** In each list the first match counts, because a user agent also names what it imitates. */
const SYSTEMS = {
  iPhone: /iPhone/,
  iPad: /iPad/,
  Android: /Android/,
  Windows: /Windows/,
  Mac: /Macintosh/,
  ChromeOS: /CrOS/,
  Linux: /Linux/,
};
const BROWSERS = {
  Edge: /Edg/,
  Firefox: /Firefox|FxiOS/,
  Chrome: /Chrome|CriOS/,
  Safari: /Safari/,
};

/** Returns a name such as "Safari on iPhone". */
function deviceName(): string {
  const find = (names: Record<string, RegExp>): string | undefined =>
    Object.entries(names).find(([, sign]) => sign.test(navigator.userAgent))?.[0];
  return [find(BROWSERS) ?? "Browser", find(SYSTEMS)].filter(Boolean).join(" on ");
}

/** Saves the token that `code` gives, or returns why not. It never retries: a code works once. */
export async function pair(code: string): Promise<string | undefined> {
  if (!/^[!-~]+$/.test(code)) return MALFORMED;
  try {
    const headers = { authorization: `Bearer ${code}` };
    saveToken((await backend.pair({ name: deviceName() }, { headers })).token);
    return undefined;
  } catch (cause) {
    const { code: why, text } = failure(cause);
    if (why === undefined) return `${text} Open the pairing link again when it is back.`;
    return why === "token" ? SPENT : `This device was not paired: ${text}`;
  }
}
