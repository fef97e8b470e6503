// What plugins add to a session's page: status items, panes, keys and themes.

import type * as wire from "../generated/cas_pb";
import { mayChange } from "./access";
import type { Session } from "./session";
import { showChosenTheme } from "./theme";

/** Returns a plugin's name as the page shows it. Only a bundled one goes without its publisher. */
export function pluginLabel(plugin: string): string {
  return plugin.replace(/^cas\//, "");
}

/** Returns a key's name as a manifest writes it, or `undefined` if no plugin can bind it. */
function keyName(event: KeyboardEvent): string | undefined {
  const { altKey, ctrlKey, metaKey, shiftKey, key, code } = event;
  if (ctrlKey || metaKey || shiftKey) return undefined;
  if (!altKey) return /^F\d+$/.test(key) ? key.toLowerCase() : undefined;
  // On a Mac, Option and a letter give a symbol such as "ç", so the key's place names the letter.
  const letter = /^[ -~]$/.test(key) ? key : /^Key([A-Z])$/.exec(code)?.[1];
  return letter && `alt+${letter.toLowerCase()}`;
}

export class PluginParts {
  screen?: wire.Screen;
  extensions?: wire.Extensions;

  constructor(private readonly session: Session) {}

  get themes(): wire.Theme[] {
    return this.extensions?.themes ?? [];
  }

  extend(extensions: wire.Extensions | undefined): void {
    this.extensions = extensions;
    showChosenTheme(this.themes);
  }

  /** Sends the message of a button or a key, unless a question is open. */
  send(message: string): void {
    if (!this.session.question) this.session.outbox.sendCommand(message);
  }

  /** Returns whether a plugin has taken the key. Call it only for keys that the page leaves. */
  takeKey(event: KeyboardEvent): boolean {
    const name = keyName(event);
    const binding = this.extensions?.keys.find(({ key }) => key === name);
    const isTaken = event.defaultPrevented || document.querySelector("dialog[open]") != null;
    if (!binding || isTaken || this.session.question || !mayChange()) return false;
    if (!event.repeat) this.send(binding.message);
    return true;
  }
}
