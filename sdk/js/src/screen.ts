/**
 * Status items and panes, which last until they are removed or the session closes. Needs
 * `screen = true`. The host draws them under the plugin's name, and drops any escape codes.
 */

import * as host from "cas:screen/screen@0.1.0";

import type { Cell } from "./command";
import { imported } from "./internal/boundary";
import { cell, list, oneOf, text, u64 } from "./internal/lower";

const TONES = ["plain", "muted", "good", "warning", "bad"] as const;
const MARKS = ["bullet", "todo", "active", "done"] as const;

export type Tone = (typeof TONES)[number];

export interface Item {
  text: string;
  /** By default it is `bullet`. */
  mark?: (typeof MARKS)[number];
}

export interface Button {
  label: string;
  /** One of the plugin's own commands and its arguments, without a slash. A press sends it. */
  command: string;
}

/** A string is Markdown. `diff` is a unified diff. */
export type Widget =
  | string
  | { items: Iterable<string | Item> }
  | { table: { columns: Iterable<Cell>; rows: Iterable<Iterable<Cell>> } }
  | { diff: string }
  | { progress: { label: string; done: number; total?: number } }
  | { buttons: Iterable<Button> };

/** Shows up to 80 characters in the status line. A plugin can have four such items. */
export function setStatus(id: string, status: string, tone: Tone = "plain"): void {
  imported(() =>
    host.setStatus(text(id, "an id"), text(status, "a status"), oneOf(tone, TONES, "a tone")),
  );
}

export function removeStatus(id: string): void {
  setStatus(id, "");
}

/** Shows a pane, or replaces the one with this id. A plugin can have four, of 256 KiB each. */
export function setPane(id: string, title: string, widgets: Iterable<Widget>): void {
  const lowered = list(widgets, "the widgets", widget);
  imported(() => host.setPane(text(id, "an id"), text(title, "a title"), lowered));
}

export function removePane(id: string): void {
  imported(() => host.removePane(text(id, "an id")));
}

function widget(given: Widget, what: string): { tag: string; val: unknown } {
  if (typeof given !== "object") return { tag: "markdown", val: text(given, what) };
  if ("items" in given) return { tag: "items", val: list(given.items, "`items`", item) };
  if ("diff" in given) return { tag: "diff", val: text(given.diff, "`diff`") };
  if ("buttons" in given) return { tag: "buttons", val: list(given.buttons, "`buttons`", button) };
  if ("table" in given) {
    const columns = list(given.table.columns, "the columns", cell);
    const rows = list(given.table.rows, "the rows", (row) => list(row, "a row", cell));
    return { tag: "table", val: { columns, rows } };
  }
  if ("progress" in given) {
    const { label, done, total = 0 } = given.progress;
    const counts = { done: u64(done, "`done`"), total: u64(total, "`total`") };
    return { tag: "progress", val: { label: text(label, "`label`"), ...counts } };
  }
  throw new TypeError("a widget must be a string, or have items, table, diff, progress or buttons");
}

function item(given: string | Item) {
  const whole: Item = typeof given === "string" ? { text: given } : given;
  return { text: text(whole.text, "`text`"), mark: oneOf(whole.mark ?? "bullet", MARKS, "`mark`") };
}

function button({ label, command }: Button) {
  return { label: text(label, "`label`"), command: text(command, "`command`") };
}
