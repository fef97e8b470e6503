// What Enter does with the text in the message field, and the key that accepts a change.

import { mayAnswer } from "./access";
import { runOwn } from "./commands";
import type { Page } from "./page";
import { type Answer, type OpenQuestion, meaningOf } from "./question";
import type { Session } from "./session";

export function submit(page: Page, session: Session): void {
  const { field } = session;
  const { text } = field;
  const meaning = meaningOf(field, session.question);
  if (field.isBlank) return;
  if (meaning.kind === "late") session.say("Nothing was sent.");
  else if (meaning.kind === "answer") void sendAnswer(session, meaning.question, meaning.answer);
  else if (!runOwn(page, session, text)) {
    field.setQuestion(undefined);
    session.outbox.sendTyped();
  }
  // `/help` has put a slash in the field, which opens the menu of commands.
  else if (field.text === text) field.type("");
}

/** Accepts the proposed change, without the rejected hunks or as the user has edited it. */
export function accept(session: Session): void {
  const { question } = session;
  if (question?.review && mayAnswer() && mayAgree(session, question))
    void session.answer(question, { choice: 0n });
}

/** Returns whether the question takes a yes. If it does not, this tells the user why. */
function mayAgree(session: Session, { isRead, isNew }: OpenQuestion): boolean {
  if (!isRead) session.say("Read it to the end first");
  else if (isNew) session.say("This question has only just appeared. Read it first.");
  return isRead && !isNew;
}

async function sendAnswer(session: Session, question: OpenQuestion, answer: Answer): Promise<void> {
  if (answer.choice !== undefined && !mayAgree(session, question)) return;
  const words = session.field.take();
  if (await session.answer(question, answer)) session.field.release(words);
  else session.field.putBack([words]);
}
