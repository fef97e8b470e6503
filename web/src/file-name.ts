// The name under which a tab is downloaded.

import { Kind, type Tab } from "../generated/cas_pb";

/** Each extension, then the other names of its language: fence tags and interpreters. */
const LANGUAGES = `
  adb ada; asm assembly nasm; awk gawk; bat batch cmd; c; clj clojure; cmake; cob cobol;
  coffee coffeescript; cpp c++ cc cxx; cr crystal; cs csharp c#; css; csv; dart; diff patch;
  el elisp; elm; erl erlang; ex elixir; f90 fortran; fish; fs fsharp f#; go golang; graphql;
  groovy; h; hpp; hs haskell; html; ini; java; jl julia; js javascript node nodejs; json; jsx react;
  kt kotlin; less; lisp; lua luajit; m matlab octave objc objective-c objectivec; md markdown;
  mjs; mk make makefile; ml ocaml; nim; nix; pas pascal delphi; php; pl perl; proto protobuf;
  ps1 powershell pwsh posh ps; py python pypy; r rscript; rb ruby; rkt racket; rs rust; sass; scala;
  scm scheme; scss; sh bash shell shellscript dash ksh; sol solidity; sql mysql postgresql sqlite;
  svelte; svg; swift; tcl tclsh; tex latex; tf terraform hcl; toml; ts typescript deno; tsx;
  txt text plain plaintext code console output; vb vbnet; bas vba; vim vimscript; vue; xml;
  yaml yml; zig; zsh`;
const EXTENSIONS = new Map(
  LANGUAGES.split(";").flatMap((entry) => {
    const names = entry.trim().split(/\s+/);
    return names.map((name) => [name, names[0]] as const);
  }),
);
/** Shorter names, such as "go" and "c", are too often ordinary words in a title. */
const NAME_IN_A_TITLE = /\b(python|javascript|typescript|bash|powershell|ruby|rust|java)\b/i;

export function fileName({ title, kind, language, file }: Tab, text: string): string {
  if (file !== undefined) return file.split(/[/\\]/).at(-1) ?? title;
  if (kind !== Kind.CODE) return /\.(md|markdown|txt)$/i.test(title) ? title : `${title}.md`;
  const ending = /\.([a-z][a-z0-9]*)$/i.exec(title)?.[1]?.toLowerCase();
  const interpreter = /^#!\s*\S*\/(?:env\s+(?:-\S+\s+)*)?([\w.]+)/.exec(text)?.[1];
  const known = [language, interpreter, NAME_IN_A_TITLE.exec(title)?.[0]].map(extensionOf);
  // The tag of a rarer language is usually its extension.
  const tag = /^[a-z0-9]{1,10}$/i.test(language ?? "") ? language?.toLowerCase() : undefined;
  const extension = known.find((it) => it !== undefined && it !== "txt") ?? known[0] ?? tag;
  const hasOne = ending !== undefined && (!extension || ending === tag || EXTENSIONS.has(ending));
  return hasOne ? title : `${title}.${extension ?? "txt"}`;
}

/** Returns the file extension for a language. A version, as in `python3.12`, is ignored. */
function extensionOf(language = ""): string | undefined {
  const name = language.toLowerCase();
  return EXTENSIONS.get(name) ?? EXTENSIONS.get(name.replace(/[\d.]+$/, ""));
}
