// What Enter does with the text in the message field.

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

async function sendAnswer(session: Session, question: OpenQuestion, answer: Answer): Promise<void> {
  if (answer.choice !== undefined) {
    if (!question.isRead) return session.say("Read it to the end first");
    if (question.isNew) return session.say("This question has only just appeared. Read it first.");
  }
  const words = session.field.take();
  if (await session.answer(question, answer)) session.field.release(words);
  else session.field.putBack([words]);
}
