// Shows a change that waits for approval, numbered and highlighted, or the editor for its new text.

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";

import { Change } from "../../generated/cas_pb";
import { mayChange } from "../access";
import type { Line, Review } from "../proposal";
import { INVISIBLE, codePointName, redraw } from "../screen";
import type { Session } from "../session";
import { accept } from "../submit";
import { isAtEnd } from "./parts";

export function ProposalView({
  session,
  review,
}: {
  session: Session;
  review: Review;
}): JSX.Element {
  const { proposal, editor } = review;
  const discard = (): void => {
    if (!review.isEdited || confirm("Discard what you have typed here?")) review.discardEdit();
  };
  return (
    <main class="proposal" aria-label="Proposed change">
      <div class="row toolbar">
        <code class="grow">
          <b>{revealed(proposal.name)}</b>{" "}
          {!editor && (
            <span class="counts">
              <span>+{review.count(Change.ADDED)}</span>{" "}
              <span>-{review.count(Change.REMOVED)}</span>
            </span>
          )}
        </code>
        {editor ? (
          <button onClick={discard}>
            {review.isEdited ? "Discard my edit" : "Back to the diff"}
          </button>
        ) : (
          mayChange() && (
            <button onClick={() => review.edit(() => accept(session))}>Edit by hand</button>
          )
        )}
        <button onClick={() => review.show(false)}>Hide</button>
      </div>
      {editor ? <Editor review={review} /> : <Diff review={review} />}
    </main>
  );
}

function Editor({ review: { editor } }: { review: Review }): JSX.Element {
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!editor) return;
    host.current?.append(editor.dom);
    editor.focus();
    editor.dispatch({ scrollIntoView: true });
  }, [editor]);
  return <div class="editor" ref={host} />;
}

function Diff({ review }: { review: Review }): JSX.Element {
  const { hunks, rejected } = review;
  const body = useRef<HTMLDivElement>(null);
  const look = (): void => {
    if (review.isRead || !isAtEnd(body.current)) return;
    review.isRead = true;
    redraw();
  };
  useEffect(look);
  useEffect(() => {
    // A larger window can bring the end into view without any scrolling.
    const observer = new ResizeObserver(look);
    if (body.current) observer.observe(body.current);
    return () => observer.disconnect();
  }, []);
  const digits = useMemo(
    () => hunks.flat().reduce((most, { number }) => Math.max(most, String(number).length), 1),
    [],
  );
  useLayoutEffect(() => body.current?.style.setProperty("--digits", String(digits)), []);
  return (
    <div class="proposed" ref={body} role="group" aria-label="Diff" tabIndex={0} onScroll={look}>
      {hunks.map((lines, at) => {
        const [isRejected, action] = rejected.has(at) ? [true, "Restore"] : [false, "Reject"];
        return (
          <section class={isRejected ? "rejected" : ""}>
            <div class="row">
              <span class="muted grow">
                Hunk {at + 1} of {hunks.length}
                {isRejected && ", rejected"}
              </span>
              {hunks.length > 1 && mayChange() && (
                <button aria-label={`${action} hunk ${at + 1}`} onClick={() => review.toggle(at)}>
                  {action}
                </button>
              )}
            </div>
            <Lines lines={lines} />
          </section>
        );
      })}
    </div>
  );
}

/** A hunk's lines. They are rendered once, however often the page is drawn. */
function Lines({ lines }: { lines: Line[] }): JSX.Element {
  return useMemo(() => <>{lines.map(line)}</>, [lines]);
}

function line({ change, number, tokens, isUnended }: Line): JSX.Element {
  const [tone, sign] =
    change === Change.KEPT
      ? ["kept", " "]
      : change === Change.ADDED
        ? ["added", "+"]
        : ["removed", "-"];
  return (
    <div class={`line ${tone}`}>
      <span class="number">{number}</span>
      <code>
        <span class="sign">{sign}</span>
        {tokens.map(({ text, classes }) =>
          classes ? <span class={classes}>{revealed(text)}</span> : revealed(text),
        )}
        {isUnended && change !== Change.KEPT && <span class="symbol">no line end</span>}
      </code>
    </div>
  );
}

/** Puts its code point in the place of each character that cannot be seen. */
function revealed(text: string): (string | JSX.Element)[] {
  return text
    .split(INVISIBLE)
    .map((part, at) =>
      at % 2 === 0 ? part : <span class="symbol">{codePointName(part.codePointAt(0) ?? 0)}</span>,
    );
}
