/**
 * The open tabs. Needs `workspaces = "read"`, or `"write"` to change any. A command sees them as
 * they were when it began, with its own changes on top.
 */

import * as host from "cas:workspaces/workspaces@0.1.0";

import { imported } from "./internal/boundary";
import { text } from "./internal/lower";
import type { TabKind } from "./types";

export interface Tab {
  id: string;
  title: string;
  /** `document`, `list` or `code`. */
  kind: string;
  /** Whether the user has it selected. */
  active: boolean;
}

/** Oldest first. */
export function tabs(): Tab[] {
  return imported(() => host.tabs());
}

/** The tab that the user has selected. */
export function active(): Tab | undefined {
  return tabs().find((tab) => tab.active);
}

export function read(id: string): string {
  return imported(() => host.read(text(id, "a tab's id")));
}

/** Returns the new tab's id. A title that is taken gets a number. */
export function create(title: string, kind: TabKind, content: string): string {
  return imported(() =>
    host.create(text(title, "a title"), text(kind, "a kind"), text(content, "a tab's content")),
  );
}

/** Replaces a tab's text, as one version that the user can undo. */
export function update(id: string, content: string): void {
  imported(() => host.update(text(id, "a tab's id"), text(content, "a tab's content")));
}
