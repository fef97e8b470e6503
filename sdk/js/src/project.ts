/**
 * The files of the agent's project, for a tool, a command or a hook. Needs `project = "read"`, or
 * `"write"` to change any. A path is relative to the project, or absolute. The host asks for
 * whatever approval a call takes, and a no is an error with the code `not-approved`.
 */

import * as host from "cas:project/project@0.2.0";

import { imported } from "./internal/boundary";
import { bytes, flag, list, option, text, u32, u64 } from "./internal/lower";

export interface File {
  content: Uint8Array;
  /** Names this content. */
  tag: string;
}

export interface Place {
  /** The absolute path after links. A secret has none, nor has a link that leads out of reach. */
  target: string | undefined;
  isFolder: boolean;
}

/** A file or folder outside the project that a plugin lets the agent read. */
export interface LentPath {
  path: string;
  plugin: string;
  /** Whether it is the folder with that plugin's included files. */
  isPackage: boolean;
}

export interface Places {
  root: string;
  /** The top of the repository that the project is in, or else the root. */
  top: string;
  /** Only those that exist. */
  lent: LentPath[];
}

export interface Wanted {
  /** What a file's name ends with, in any letter case. By default any file fits. */
  ending?: string;
  /** How many folders down to look. With 0 it finds only the folder's own files. */
  depth: number;
  /** How much of each file to return. */
  maxBytes: number;
}

export interface FileStart {
  /** Absolute, and through any links on the way. */
  path: string;
  content: Uint8Array;
}

/** The bytes from `start` up to `end`, and what takes their place. A string counts as UTF-8. */
export interface Splice {
  start: number;
  end: number;
  content: string | Uint8Array;
}

export interface Query {
  /** A folder or a file. By default it is the project. */
  path?: string;
  /** For the files' names, as in an ignore file. */
  glob?: string;
  /** A regular expression in Rust's syntax. Without one, the files are only listed. */
  pattern?: string;
  ignoreCase?: boolean;
  /** Lines before and after each match. */
  context?: number;
}

export interface Line {
  number: number;
  /** At most 500 bytes of it, from around the match. */
  text: string;
  isMatch: boolean;
}

export interface Found {
  path: string;
  lines: Line[];
}

/** The files and folders that a search has passed over for one reason. */
export interface Skipped {
  /** `special` is a link, a device or the like. */
  reason: "binary" | "ignored" | "secret" | "special" | "unreadable";
  /** The first five, shallowest first. */
  paths: string[];
  /** How many there are besides those. */
  more: number;
}

export interface Findings {
  /** In order of their paths. */
  files: Found[];
  /** False if there were more than 100,000 lines or files. */
  isComplete: boolean;
  skipped: Skipped[];
}

/** A missing file fails with the code `not-found`. */
export function read(path: string): File {
  const { content, tag } = imported(() => host.read(text(path, "a path")));
  return { content, tag };
}

/** Looks at a path without asking the user. Returns `undefined` if nothing is there to see. */
export function locate(path: string): Place | undefined {
  const place = imported(() => host.locate(text(path, "a path")));
  return place ? { target: place.target ?? undefined, isFolder: place.isFolder } : undefined;
}

/** Returns the absolute paths of the project and of what belongs to it. */
export function layout(): Places {
  return imported(() => host.layout());
}

/**
 * Returns the start of the file at `path`, or of each wanted file beneath it. It finds ignored
 * files too. It never asks or denies: it passes over secrets and whatever is out of reach. It looks
 * at 100,000 entries.
 */
export function collect(path: string, wanted: Wanted): FileStart[] {
  const ending = text(wanted.ending ?? "", "`ending`");
  const [depth, maxBytes] = [u32(wanted.depth, "`depth`"), u32(wanted.maxBytes, "`maxBytes`")];
  return imported(() => host.collect(text(path, "a path"), ending, depth, maxBytes));
}

/** Notes that the result shows the model these bytes of the file that was last read. */
export function shown(path: string, start: number, end: number): void {
  imported(() => host.shown(text(path, "a path"), u64(start, "`start`"), u64(end, "`end`")));
}

/** What the file held when it had this tag, if the host still knows. */
export function recall(path: string, tag: string): Uint8Array | undefined {
  return imported(() => host.recall(text(path, "a path"), text(tag, "a tag"))) ?? undefined;
}

/**
 * Creates a file, or replaces one that the model has been {@link shown} whole (or, outside a tool,
 * that this call has read) and that has not changed since. That one keeps its BOM, line ends and
 * mode. Returns the new tag.
 */
export function write(path: string, content: string): string {
  return imported(() => host.write(text(path, "a path"), text(content, "a file")));
}

/** Replaces ranges of bytes, in rising order, if the file still has `tag`. Returns the new tag. */
export function edit(path: string, tag: string, splices: Iterable<Splice>): string {
  const lowered = list(splices, "the splices", ({ start, end, content }) => ({
    start: u64(start, "`start`"),
    end: u64(end, "`end`"),
    bytes: bytes(content, "`content`"),
  }));
  return imported(() => host.edit(text(path, "a path"), text(tag, "a tag"), lowered));
}

/** Passes over links, binary files, secrets and whatever an ignore file excludes. */
export function search(query: Query = {}): Findings {
  const lowered = {
    path: text(query.path ?? ".", "`path`"),
    glob: option(query.glob, "`glob`", text),
    pattern: option(query.pattern, "`pattern`", text),
    ignoreCase: flag(query.ignoreCase, "`ignoreCase`"),
    context: u32(query.context ?? 0, "`context`"),
  };
  const { files, isComplete, skipped } = imported(() => host.search(lowered));
  return {
    files: files.map(({ path, lines }) => ({
      path,
      lines: lines.map((line) => ({ ...line, number: Number(line.number) })),
    })),
    isComplete,
    skipped: skipped.map(({ reason, paths, more }) => ({ reason, paths, more: Number(more) })),
  };
}
