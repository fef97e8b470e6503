// A question of the backend's. Its buttons come after all that they would approve.

import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import type { Question } from "../../generated/cas_pb";
import { workbench } from "../backend";
import { visible } from "../screen";
import type { Session } from "../session";
import { UnifiedDiff } from "./parts";

/** A click that was meant for the last question must not answer this one. */
const SETTLING_TIME = 500;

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
    <section class="question" role="alertdialog" aria-label="Question" tabIndex={0}>
      <p>{visible(text)}</p>
      {approval?.isDiff && <UnifiedDiff text={approval.shown} />}
      {approval?.isDiff === false && <pre>{visible(approval.shown)}</pre>}
      <div class="row">
        {(labels.length > 0 ? labels : ["Yes"]).map((label, at) => (
          <button
            class={at === 0 ? "primary" : ""}
            disabled={isNew}
            onClick={() => answer(BigInt(at))}
          >
            {visible(label)}
          </button>
        ))}
      </div>
      <form class="row" onSubmit={(event) => (event.preventDefault(), answer())}>
        <button disabled={isNew}>No</button>
        {approval && <input ref={why} aria-label="Reason" placeholder="and why, if you like" />}
      </form>
    </section>
  );
}
