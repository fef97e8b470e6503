// Shows the differences between two versions of a text, word by word.

import type { JSX } from "preact";

import type * as wire from "../../generated/cas_pb";
import { Change } from "../../generated/cas_pb";
import { visible } from "../screen";

const MOST_HUNKS = 500;

export function authorName(author: wire.Author | undefined): string {
  const of = author?.of;
  return of?.case === "model" || of?.case === "plugin"
    ? of.value
    : of?.case === "file"
      ? "the file"
      : "you";
}

export function Hunks({
  hunks,
  action,
}: {
  hunks: wire.Hunk[];
  action?: (hunk: wire.Hunk) => JSX.Element;
}): JSX.Element {
  const piece = ({ change, text }: wire.Piece): JSX.Element | string => {
    if (change === Change.KEPT) return visible(text);
    return change === Change.ADDED ? <ins>{visible(text)}</ins> : <del>{visible(text)}</del>;
  };
  return (
    <>
      {hunks.length === 0 && <p class="muted">Nothing was changed.</p>}
      {hunks.slice(0, MOST_HUNKS).map((hunk) => (
        <div class="hunk">
          <div class="row">
            <span class="muted grow">Line {String(hunk.line + 1n)}</span>
            {action?.(hunk)}
          </div>
          <pre>
            <span class="muted">{visible(hunk.before)}</span>
            {hunk.pieces.map(piece)}
            <span class="muted">{visible(hunk.after)}</span>
          </pre>
        </div>
      ))}
      {hunks.length > MOST_HUNKS && <p class="muted">And {hunks.length - MOST_HUNKS} more.</p>}
    </>
  );
}
