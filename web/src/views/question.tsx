// Shows a question from the backend. The user must scroll to its end before they can agree.

import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";

import { mayAnswer } from "../access";
import type { OpenQuestion } from "../question";
import { redraw, visible } from "../screen";
import type { Session } from "../session";
import { UnifiedDiff, isAtEnd } from "./parts";

export function QuestionView({
  session,
  question,
}: {
  session: Session;
  question: OpenQuestion;
}): JSX.Element {
  const { isNew, isRead, labels, review } = question;
  const { text, approval, takesText } = question.asked;
  const why = useRef<HTMLInputElement>(null);
  const typed = useRef<HTMLInputElement>(null);
  const body = useRef<HTMLDivElement>(null);
  const look = (): void => {
    if (question.isTextRead || !isAtEnd(body.current)) return;
    question.isTextRead = true;
    redraw();
  };
  useEffect(look);
  const answer = (choice?: bigint): void => {
    const words = choice === undefined ? why : typed;
    const reason = words.current?.value.trim() || undefined;
    void session.answer(question, { choice, reason });
    if (matchMedia("(pointer: fine)").matches) document.getElementById("message")?.focus();
  };
  return (
    <section class="question" role="alertdialog" aria-label="Question">
      <div class="asked" ref={body} tabIndex={0} onScroll={look}>
        <p>{visible(text)}</p>
        {approval?.isDiff && !review && <UnifiedDiff text={approval.shown} />}
        {approval?.isDiff === false && <pre>{visible(approval.shown)}</pre>}
      </div>
      {review?.isShown === false && (
        <button onClick={() => review.show(true)}>Show the change</button>
      )}
      {mayAnswer() ? (
        <>
          {" "}
          {!isRead && (
            <small class="muted">
              {review && question.isTextRead
                ? "Scroll to the end of the change first."
                : "Scroll to the end to agree."}
            </small>
          )}
          {takesText ? (
            <form class="row" onSubmit={(event) => (event.preventDefault(), answer(0n))}>
              <input ref={typed} aria-label="Your answer" placeholder={defaultOf(question)} />
              <button class="primary" disabled={isNew || !isRead}>
                Answer
              </button>
            </form>
          ) : (
            <div class="row choices">
              {labels.map((label, at) => (
                <button
                  class={at === 0 ? "primary" : ""}
                  disabled={isNew || !isRead}
                  onClick={() => answer(BigInt(at))}
                >
                  {visible(label)}
                  {at === 0 && review && (
                    <kbd aria-hidden>{review.editor ? "Ctrl+Enter" : "Ctrl+Y"}</kbd>
                  )}
                </button>
              ))}
            </div>
          )}
          <form class="row" onSubmit={(event) => (event.preventDefault(), answer())}>
            <button disabled={isNew}>{takesText ? "Decline" : "No"}</button>
            {approval && <input ref={why} aria-label="Reason" placeholder="and why, if you like" />}
          </form>
        </>
      ) : (
        <small class="muted">Waiting for an answer from another device.</small>
      )}
    </section>
  );
}

/** Returns the text that an empty answer stands for. */
function defaultOf({ asked: { topic } }: OpenQuestion): string {
  return topic?.of.case === "formField" ? visible(topic.of.value.default) : "";
}
