// The question that waits for an answer, and what the words in the message field mean to it.

import type { Question } from "../generated/cas_pb";
import type { MessageField } from "./field";
import type { Review } from "./proposal";
import { redraw } from "./screen";

/**
 * Milliseconds for which a new question refuses a yes, which may have been meant for the one
 * before.
 */
export const SETTLING_TIME = 500;

/** Without a choice the answer is no. For a question that takes text, `reason` is the text. */
export interface Answer {
  choice?: bigint;
  reason?: string;
}

export class OpenQuestion {
  isNew = true;
  /** Whether the user has scrolled to the end of the question's own text. */
  isTextRead = false;
  /** Whether this page's answer is on its way or has been taken. */
  isAnswered = false;

  constructor(
    readonly asked: Question,
    readonly review?: Review,
  ) {
    setTimeout(() => ((this.isNew = false), redraw()), SETTLING_TIME);
  }

  /** The user can agree only once they have seen all of it, or are editing its change. */
  get isRead(): boolean {
    const { review } = this;
    return this.isTextRead && (!review || review.isRead || review.editor !== undefined);
  }

  /** Returns the answer that these words give, or `undefined` if they give none. */
  answerIn(text: string): Answer | undefined {
    const { answers, refusals, approval, takesText } = this.asked;
    if (takesText) return { choice: 0n, reason: text.trim() };
    // An input method may give full-width letters, which stand for the usual ones.
    const typed = text.normalize("NFKC").trim();
    const key = typed
      .toLowerCase()
      .replace(/[^\p{Alphabetic}\p{N}]+/gu, " ")
      .trim();
    // "Sure?" asks back, and agrees to nothing.
    if (Object.hasOwn(answers, key) && !typed.endsWith("?")) return { choice: answers[key] };
    if (refusals.includes(key)) return {};
    return approval && { reason: text.trim() };
  }

  /** Returns the text of each choice's button. */
  get labels(): string[] {
    const { options, approval } = this.asked;
    const capital = (words: string): string => words.charAt(0).toUpperCase() + words.slice(1);
    if (approval) return [this.review?.label ?? "Allow once", ...options.slice(1).map(capital)];
    return options.length > 0 ? options : ["Yes"];
  }
}

export type Meaning =
  | { kind: "message" }
  | { kind: "answer"; question: OpenQuestion; answer: Answer }
  /** The words were begun as an answer to a question that is no longer open. */
  | { kind: "late" };

/**
 * Decides whether the field's text is a message or an answer. Only text that was begun while a
 * question was open can answer it, and a command never does.
 */
export function meaningOf(field: MessageField, question: OpenQuestion | undefined): Meaning {
  const isCommand = /^\s*[/／]/.test(field.text);
  if (field.question === undefined || field.isBlank || isCommand) return { kind: "message" };
  if (!question || field.question !== String(question.asked.id)) return { kind: "late" };
  const answer = question.answerIn(field.text);
  return answer ? { kind: "answer", question, answer } : { kind: "message" };
}
