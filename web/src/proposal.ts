// A change to a file that waits for approval, and what the user has rejected or edited in it.

import type { EditorView } from "@codemirror/view";

import { Change, type Hunk, type Proposal } from "../generated/cas_pb";
import { createFileEditor, highlightedLines, type Token } from "./editor";
import { redraw } from "./screen";

/** One line of the diff. */
export interface Line {
  change: Change;
  /** Its number in the old file if it is removed, and otherwise in the new one. */
  number: number;
  tokens: Token[];
  /** Whether it ends the file without a line end. */
  isUnended: boolean;
}

/** Returns the hunk's old text without what was added, or its new text without what was removed. */
export function without(change: Change, { pieces }: Hunk): string {
  return pieces
    .filter((piece) => piece.change !== change)
    .map(({ text }) => text)
    .join("");
}

/** Returns the new text without the hunks at these indexes. */
function textWithout({ text, hunks }: Proposal, rejected: Set<number>): string {
  // A hunk's range counts UTF-8 bytes. Without `ignoreBOM`, decoding drops a byte-order mark.
  const bytes = new TextEncoder().encode(text);
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let [result, copied] = ["", 0];
  for (const hunk of hunks.filter((_, at) => rejected.has(at))) {
    result += decoder.decode(bytes.subarray(copied, Number(hunk.new?.start)));
    result += without(Change.ADDED, hunk);
    copied = Number(hunk.new?.end);
  }
  return result + decoder.decode(bytes.subarray(copied));
}

/** Splits a text after each line end. */
function split(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** Returns the lines of each hunk, with the unchanged ones around it. */
function linesOf({ name, text, hunks }: Proposal): Line[][] {
  // A CR is hidden only if every line ends with one, so that a change of line ends can be seen.
  const texts = [text, ...hunks.map((hunk) => without(Change.ADDED, hunk))];
  const end = texts.some((it) => /(^|[^\r])\n/.test(it)) ? "\n" : "\r\n";
  const highlighted = highlightedLines(name, text.replaceAll(end, "\n"));
  const numbered = (change: Change, lines: string[], first: number): Line[] =>
    lines.map((line, at) => {
      const tokens = change === Change.REMOVED ? undefined : highlighted?.[first + at];
      return {
        change,
        number: first + at + 1,
        tokens: tokens ?? [{ text: line.replace(end, ""), classes: "" }],
        isUnended: !line.endsWith("\n"),
      };
    });
  let growth = 0;
  return hunks.map((hunk) => {
    const [line, before] = [Number(hunk.line), split(hunk.before)];
    const removed = split(without(Change.ADDED, hunk));
    const added = split(without(Change.REMOVED, hunk));
    const oldLine = line - growth;
    growth += added.length - removed.length;
    return [
      ...numbered(Change.KEPT, before, line - before.length),
      ...numbered(Change.REMOVED, removed, oldLine),
      ...numbered(Change.ADDED, added, line),
      ...numbered(Change.KEPT, split(hunk.after), line + added.length),
    ];
  });
}

export class Review {
  /** The lines of each hunk. */
  readonly hunks: Line[][];
  /** The indexes of the rejected hunks. */
  readonly rejected = new Set<number>();
  /** Whether the user has scrolled to the diff's end. */
  isRead = false;
  /** It takes the diff's place while the user edits the new text. */
  editor?: EditorView;
  /** Gives the editor's text in the file's form, once the user has typed in it. */
  private edited?: () => string;

  /** `isShown` is whether it covers the tabs, and on a narrow screen the chat too. */
  constructor(
    readonly proposal: Proposal,
    public isShown: boolean,
  ) {
    this.hunks = linesOf(proposal);
  }

  get isEdited(): boolean {
    return this.edited !== undefined;
  }

  /** The text to write in place of the proposal's, if the user has changed anything. */
  get revision(): string | undefined {
    if (this.edited) return this.edited();
    return this.rejected.size > 0 ? textWithout(this.proposal, this.rejected) : undefined;
  }

  /** The text of the button that accepts it. */
  get label(): string {
    const [total, { size }] = [this.hunks.length, this.rejected];
    if (this.isEdited) return "Accept my edit";
    return size > 0 ? `Accept ${total - size} of ${total}` : "Accept";
  }

  /** Counts the lines with this change, in the hunks that are not rejected. */
  count(change: Change): number {
    const lines = this.hunks.filter((_, at) => !this.rejected.has(at)).flat();
    return lines.filter((line) => line.change === change).length;
  }

  show(isShown: boolean): void {
    this.isShown = isShown;
    redraw();
  }

  toggle(hunk: number): void {
    if (!this.rejected.delete(hunk)) this.rejected.add(hunk);
    redraw();
  }

  /** Opens the text without the rejected hunks, with the cursor at the first hunk. */
  edit(accept: () => void): void {
    const { name, text, hunks } = this.proposal;
    const onEdit = (edited: () => string): void => ((this.edited = edited), redraw());
    const line = Number(hunks[0]?.line ?? 0);
    this.editor = createFileEditor(name, this.revision ?? text, line, { onEdit, accept });
    redraw();
  }

  discardEdit(): void {
    this.editor?.destroy();
    this.editor = this.edited = undefined;
    redraw();
  }
}
