// The CodeMirror editor for a tab. It preserves the text's line ends and byte-order mark.

import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { javascript } from "@codemirror/lang-javascript";
import { markdownKeymap, markdownLanguage } from "@codemirror/lang-markdown";
import { python } from "@codemirror/lang-python";
import * as language from "@codemirror/language";
import { c } from "@codemirror/legacy-modes/mode/clike";
import { go } from "@codemirror/legacy-modes/mode/go";
import { lua } from "@codemirror/legacy-modes/mode/lua";
import { ruby } from "@codemirror/legacy-modes/mode/ruby";
import { rust } from "@codemirror/legacy-modes/mode/rust";
import { shell } from "@codemirror/legacy-modes/mode/shell";
import { diff } from "@codemirror/merge";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Extension, Transaction } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";

import { Kind, type Tab } from "../generated/cas_pb";
import { nonce } from "./backend";
import type { Typing } from "./typing";

const NARROW = 600;
const BOM = "\ufeff";
const stream = (parser: language.StreamParser<unknown>) => (): Extension =>
  language.StreamLanguage.define(parser);
const LANGUAGES: [RegExp, () => Extension][] = [
  [/^(py|python\d?)$/, python],
  [/^(m?[jt]sx?|javascript|typescript|node|json)$/, () => javascript({ typescript: true })],
  [/^(sh|bash|zsh|shell)$/, stream(shell)],
  [/^(rb|ruby)$/, stream(ruby)],
  [/^(rs|rust)$/, stream(rust)],
  [/^(c|h|cpp|java)$/, stream(c)],
  [/^go$/, stream(go)],
  [/^lua$/, stream(lua)],
];

function highlighting(tab: Tab): Extension {
  if (tab.kind !== Kind.CODE) return [markdownLanguage, keymap.of(markdownKeymap)];
  const name = (tab.language ?? tab.title.split(".").at(-1) ?? "").toLowerCase();
  return [lineNumbers(), LANGUAGES.find(([names]) => names.test(name))?.[1]() ?? []];
}

/**
 * Converts a text to the editor's form, with LF line ends and no byte-order mark, and returns a
 * function that converts it back. A text with mixed line ends keeps each CR.
 */
function open(text: string): { doc: string; restore: (doc: string) => string } {
  const mark = text.startsWith(BOM) ? BOM : "";
  const end = text.includes("\r\n") && !/(^|[^\r])\n/.test(text) ? "\r\n" : "\n";
  return {
    doc: text.slice(mark.length).replaceAll(end, "\n"),
    restore: (doc) => mark + doc.replaceAll("\n", end),
  };
}

export function createEditor(tab: Tab, typing: Typing, save: () => void): EditorView {
  let form = open(typing.text);
  const view = new EditorView({
    doc: form.doc,
    extensions: [
      EditorView.cspNonce.of(nonce),
      EditorState.lineSeparator.of("\n"),
      EditorView.clipboardInputFilter.of((text) => text.replace(/\r\n?/g, "\n")),
      EditorView.contentAttributes.of({ "aria-label": "Editor" }),
      // On a phone, wrapped code loses its shape.
      tab.kind === Kind.CODE && innerWidth < NARROW ? [] : EditorView.lineWrapping,
      highlighting(tab),
      highlightSpecialChars(),
      history(),
      language.bracketMatching(),
      language.indentUnit.of("    "),
      language.syntaxHighlighting(classHighlighter),
      keymap.of([{ key: "Mod-s", run: () => (save(), true) }]),
      keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap]),
      EditorView.updateListener.of(({ transactions, state }) => {
        const { restore } = form;
        if (transactions.some((it) => it.docChanged && !it.annotation(Transaction.remote))) {
          typing.type(() => restore(state.doc.toString()));
        }
      }),
    ],
  });
  // Only what differs is replaced, so that the cursor and the undo history stay with their text.
  typing.onReplaced = (text) => {
    form = open(text);
    const differences = diff(view.state.doc.toString(), form.doc, { timeout: 200 });
    view.dispatch({
      changes: differences.map(({ fromA, toA, fromB, toB }) => ({
        from: fromA,
        to: toA,
        insert: form.doc.slice(fromB, toB),
      })),
      annotations: [Transaction.remote.of(true), Transaction.addToHistory.of(false)],
    });
  };
  return view;
}
