// Keeps secrets out of prompts. cas masks well-known credentials in files by itself, but it sends
// what you type as it is, and it does not know the form of your company's secrets.
//
// To try it, copy this folder over a project from `cas plugin new secret-scanner --lang js`.

import { PluginError } from "cas-sdk";
import { defineHooks, type Part } from "cas-sdk/hook";
import * as settings from "cas-sdk/settings";

const MASK = "[secret removed]";
const WELL_KNOWN: RegExp[] = [
  /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g, // AWS
  /\b(?:gh[opsru]|github_pat)_\w{30,}/g, // GitHub
  /\bsk-[\w-]{32,}/g, // Anthropic and OpenAI
  /\bxox[abprs]-[\w-]{10,}/g, // Slack
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?-----END [A-Z ]*PRIVATE KEY-----/g,
];

/** Replaces secrets, and counts them. */
class Scanner {
  found = 0;
  readonly #patterns = [...WELL_KNOWN, ...ownPatterns()];

  text(text: string): string {
    const mask = (match: string): string => {
      if (match === "" || match === MASK) return match;
      this.found++;
      return MASK;
    };
    return this.#patterns.reduce((rest, pattern) => rest.replace(pattern, mask), text);
  }

  part(part: Part): Part {
    if (part.type === "text") return { ...part, text: this.text(part.text) };
    if (part.type === "tool-result") return { ...part, result: this.text(part.result) };
    // The other parts are images, or came from the model, which has seen no secret.
    return part;
  }
}

/** A bad pattern is an error, so nothing is sent until the user has corrected it. */
function ownPatterns(): RegExp[] {
  return settings.all<{ patterns: string[] }>().patterns.map((source) => {
    try {
      return new RegExp(source, "g");
    } catch {
      throw PluginError.invalid(`${source} in the setting \`patterns\` is no regular expression`);
    }
  });
}

export const hook = defineHooks({
  message(message) {
    const scanner = new Scanner();
    const text = scanner.text(message.text);
    if (scanner.found > 0) return { text, notice: "A secret was removed from your message." };
  },

  // Tabs, piped input and the results of tools reach the model without being a message.
  request(request) {
    const scanner = new Scanner();
    const system = scanner.text(request.system);
    const messages = request.messages.map(({ role, parts }) => ({
      role,
      parts: parts.map((part) => scanner.part(part)),
    }));
    if (scanner.found > 0) return { system, messages };
  },
});
