// Keeps the message field's text in the browser, so that it survives a reload or a closed page.
//
// Each browser tab has its own record for each session, so that two tabs never overwrite each
// other. When a tab has been closed, the next one to open that session takes its record over.

import { openWriters, writer } from "./writer";

const PREFIX = "cas-field";

export interface Words {
  text: string;
  /** The id of the question that they were typed as an answer to. */
  question?: string;
  /** The request id that they were sent with, if it is not known whether they arrived. */
  request?: string;
  /** Whether they were begun before another client turned agent mode on. */
  avoidsAgent?: boolean;
}

export interface SavedField {
  /** The words that are being sent, oldest first, and then those in the field. */
  words: Words[];
  /** When it was saved, in seconds since 1970. */
  updated: number;
}

function keyOf(session: string, owner = String(writer)): string {
  return `${PREFIX}:${owner}:${session}`;
}

/** Returns false if the browser has no room for the words. */
export function saveField(session: string, words: Words[]): boolean {
  const saved: SavedField = { words, updated: Date.now() / 1000 };
  try {
    if (words.length === 0) localStorage.removeItem(keyOf(session));
    else localStorage.setItem(keyOf(session), JSON.stringify(saved));
    return true;
  } catch {
    return false;
  }
}

export function loadField(session: string, owner?: string): SavedField | undefined {
  const saved = localStorage.getItem(keyOf(session, owner));
  return saved == null ? undefined : (JSON.parse(saved) as SavedField);
}

/** Returns a record's words and deletes the record. The caller must save them again at once. */
export function takeField(session: string, owner: string): Words[] {
  const words = loadField(session, owner)?.words ?? [];
  localStorage.removeItem(keyOf(session, owner));
  return words;
}

/** Lists the records that no other open tab is using. */
export async function availableFields(): Promise<{ session: string; owner: string }[]> {
  const others = (await openWriters()).filter((id) => id !== String(writer));
  return Object.keys(localStorage).flatMap((key) => {
    const [prefix, owner = "", ...session] = key.split(":");
    const isAvailable = prefix === PREFIX && !others.includes(owner);
    return isAvailable ? [{ session: session.join(":"), owner }] : [];
  });
}
