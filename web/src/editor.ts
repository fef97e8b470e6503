// The CodeMirror editors and their highlighting. They preserve line ends and a byte-order mark.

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
import { classHighlighter, highlightCode } from "@lezer/highlight";

import { Kind, type Tab } from "../generated/cas_pb";
import { mayChange } from "./access";
import { nonce } from "./backend";
import { INVISIBLE, codePointName } from "./screen";
import type { Typing } from "./typing";

const NARROW = 600;
/** Parsing a longer text at once would freeze the page. */
const MOST_HIGHLIGHTED = 300_000;
const BOM = "\ufeff";
const stream = (parser: language.StreamParser<unknown>) => (): language.Language =>
  language.StreamLanguage.define(parser);
const LANGUAGES: [RegExp, () => language.Language | language.LanguageSupport][] = [
  [/^(py|python\d?)$/, python],
  [/^(m?[jt]sx?|javascript|typescript|node|json)$/, () => javascript({ typescript: true })],
  [/^(sh|bash|zsh|shell)$/, stream(shell)],
  [/^(rb|ruby)$/, stream(ruby)],
  [/^(rs|rust)$/, stream(rust)],
  [/^(c|h|cpp|java)$/, stream(c)],
  [/^go$/, stream(go)],
  [/^lua$/, stream(lua)],
];

/** A part of a line, with the CSS classes of its syntax. */
export interface Token {
  text: string;
  classes: string;
}

/** Finds a language by its name, or by the extension of a file's name. */
function languageOf(name: string): language.Language | language.LanguageSupport | undefined {
  const ending = name.toLowerCase().split(".").at(-1) ?? "";
  if (/^(md|markdown)$/.test(ending)) return markdownLanguage;
  return LANGUAGES.find(([names]) => names.test(ending))?.[1]();
}

function highlighting(tab: Tab): Extension {
  if (tab.kind !== Kind.CODE) return [markdownLanguage, keymap.of(markdownKeymap)];
  return [lineNumbers(), languageOf(tab.language ?? tab.title) ?? []];
}

/** Returns the tokens of each line of a file, unless its language is unknown or it is too long. */
export function highlightedLines(name: string, text: string): Token[][] | undefined {
  const found = languageOf(name);
  if (!found || text.length > MOST_HIGHLIGHTED) return undefined;
  const { parser } = found instanceof language.LanguageSupport ? found.language : found;
  const lines: Token[][] = [[]];
  const put = (text: string, classes: string): void => void lines.at(-1)?.push({ text, classes });
  highlightCode(text, parser.parse(text), classHighlighter, put, () => lines.push([]));
  return lines;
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

/** Returns what all editors have in common. Keys that come before it take precedence. */
function basics(label: string): Extension {
  return [
    EditorView.cspNonce.of(nonce),
    EditorState.lineSeparator.of("\n"),
    EditorView.clipboardInputFilter.of((text) => text.replace(/\r\n?/g, "\n")),
    EditorView.contentAttributes.of({ "aria-label": label }),
    history(),
    language.bracketMatching(),
    language.indentUnit.of("    "),
    language.syntaxHighlighting(classHighlighter),
    keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap]),
  ];
}

function symbol(code: number): HTMLElement {
  const textContent = codePointName(code);
  return Object.assign(document.createElement("span"), { className: "symbol", textContent });
}

/** Creates the editor for a proposed file. The cursor is on `line`, which counts from 0. */
export function createFileEditor(
  name: string,
  text: string,
  line: number,
  { onEdit, accept }: { onEdit: (edited: () => string) => void; accept: () => void },
): EditorView {
  const { doc, restore } = open(text);
  const view = new EditorView({
    doc,
    extensions: [
      keymap.of([{ key: "Mod-Enter", run: () => (accept(), true) }]),
      basics("New text"),
      EditorView.lineWrapping,
      lineNumbers(),
      languageOf(name) ?? [],
      highlightSpecialChars({ addSpecialChars: INVISIBLE, render: symbol }),
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (docChanged) onEdit(() => restore(state.doc.toString()));
      }),
    ],
  });
  const lines = view.state.doc;
  view.dispatch({ selection: { anchor: lines.line(Math.min(line + 1, lines.lines)).from } });
  return view;
}

export function createEditor(tab: Tab, typing: Typing, save: () => void): EditorView {
  let form = open(typing.text);
  const view = new EditorView({
    doc: form.doc,
    extensions: [
      // On a phone, wrapped code loses its shape.
      tab.kind === Kind.CODE && innerWidth < NARROW ? [] : EditorView.lineWrapping,
      highlighting(tab),
      highlightSpecialChars(),
      mayChange()
        ? keymap.of([{ key: "Mod-s", run: () => (save(), true) }])
        : [EditorState.readOnly.of(true), EditorView.editable.of(false)],
      basics(mayChange() ? "Editor" : "Text"),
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
