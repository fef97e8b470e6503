// A question of the backend's. Nobody can agree to one that has not been in view to its end.

import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import type { Question } from "../../generated/cas_pb";
import { workbench } from "../backend";
import { visible } from "../screen";
import type { Session } from "../session";
import { UnifiedDiff } from "./parts";

/** A click that was meant for the last question must not answer this one. */
export const SETTLING_TIME = 500;

/** The one that these words stand for in the terminal. */
export function answerButton(words: string): HTMLButtonElement | null {
  const ids: Record<string, string> = { y: "0", yes: "0", a: "1", always: "1", n: "no", no: "no" };
  return document.querySelector(`.question [data-word="${ids[words.trim().toLowerCase()] ?? ""}"]`);
}

export function QuestionView({
  session,
  question,
}: {
  session: Session;
  question: Question;
}): JSX.Element {
  const [isNew, setNew] = useState(true);
  const why = useRef<HTMLInputElement>(null);
  useEffect(() => void setTimeout(() => setNew(false), SETTLING_TIME), []);
  const [isRead, setRead] = useState(false);
  const body = useRef<HTMLDivElement>(null);
  const look = (): void => {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = body.current ?? {};
    if (scrollHeight - scrollTop - clientHeight < 4) setRead(true);
  };
  useEffect(look);
  const answer = (choice?: bigint): void => {
    const reason = (choice === undefined && why.current?.value.trim()) || undefined;
    void session.call((context) =>
      workbench.answer({ context, question: question.id, choice, reason }),
    );
    if (matchMedia("(pointer: fine)").matches) document.getElementById("message")?.focus();
  };
  const { text, options, approval } = question;
  const capital = (words: string): string => words.charAt(0).toUpperCase() + words.slice(1);
  const labels = approval ? ["Allow once", ...options.slice(1).map(capital)] : options;
  return (
    <section class="question" role="alertdialog" aria-label="Question">
      <div class="asked" ref={body} tabIndex={0} onScroll={look}>
        <p>{visible(text)}</p>
        {approval?.isDiff && <UnifiedDiff text={approval.shown} />}
        {approval?.isDiff === false && <pre>{visible(approval.shown)}</pre>}
      </div>
      {!isRead && <small class="muted">Scroll to the end to agree.</small>}
      <div class="row">
        {(labels.length > 0 ? labels : ["Yes"]).map((label, at) => (
          <button
            class={at === 0 ? "primary" : ""}
            disabled={isNew || !isRead}
            data-word={approval || options.length === 0 ? at : undefined}
            onClick={() => answer(BigInt(at))}
          >
            {visible(label)}
          </button>
        ))}
      </div>
      <form class="row" onSubmit={(event) => (event.preventDefault(), answer())}>
        <button disabled={isNew} data-word="no">
          No
        </button>
        {approval && <input ref={why} aria-label="Reason" placeholder="and why, if you like" />}
      </form>
    </section>
  );
}
