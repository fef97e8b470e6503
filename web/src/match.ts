// Brings what a search has found in a tab into view.

import { EditorView } from "@codemirror/view";

export interface Match {
  /** The line number, counted from 1. */
  line: number;
  word: string;
}

function patternOf({ word }: Match): RegExp {
  return new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");
}

export function selectMatch(editor: EditorView, match: Match): void {
  const { doc } = editor.state;
  const { from, text } = doc.line(Math.min(match.line, doc.lines));
  const found = patternOf(match).exec(text);
  const anchor = from + (found?.index ?? 0);
  editor.dispatch({
    selection: { anchor, head: anchor + (found?.[0].length ?? 0) },
    effects: EditorView.scrollIntoView(anchor, { y: "center" }),
  });
  if (matchMedia("(pointer: fine)").matches) editor.focus();
}

/**
 * Highlights a match in `host`, which holds the rendered `source`, and scrolls to it. If the word
 * is only in the markup, it scrolls to the enclosing block.
 */
export function markMatch(host: HTMLElement, source: string, match: Match): void {
  const pattern = patternOf(match);
  const blocks = [...host.querySelectorAll<HTMLElement>("[data-start]")];
  const block = blocks.findLast(({ dataset }) => Number(dataset.start) < match.line) ?? host;
  const linesBefore = source.split("\n").slice(Number(block.dataset.start ?? 0), match.line - 1);
  let earlier = linesBefore.join("\n").match(pattern)?.length ?? 0;
  const texts = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  for (let node = texts.nextNode(); node; node = texts.nextNode()) {
    for (const { index, 0: word } of node.textContent?.matchAll(pattern) ?? []) {
      if (earlier-- > 0) continue;
      const [range, mark] = [new Range(), document.createElement("mark")];
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      range.surroundContents(mark);
      return mark.scrollIntoView({ block: "center" });
    }
  }
  block.scrollIntoView({ block: block === host ? "start" : "center" });
}
