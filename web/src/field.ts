// The text of the message field, the question that it answers, and the return of unsent text to it.

import { workbench } from "./backend";
import { type Words, availableFields, loadField, saveField, takeField } from "./field-storage";
import { redraw } from "./screen";
import { writer } from "./writer";

/**
 * The question id of a text in which an answer was joined with other text. It matches no question.
 */
const NO_QUESTION = "none";

export class MessageField {
  /** False while the browser has no room to save the text. */
  isSaved = true;
  /** Called at once when the text changes, so that the next key cannot bring the old text back. */
  onChange?: (text: string) => void;

  private words: Words = { text: "" };
  /** Words that have left the field. They are saved with it until the backend has them. */
  private readonly leaving = new Set<Words>();

  constructor(private readonly session: string) {
    this.putBack(loadField(session)?.words ?? []);
  }

  get text(): string {
    return this.words.text;
  }

  get isBlank(): boolean {
    return this.text.trim() === "";
  }

  /** The id of the question that was open when the user began this text. */
  get question(): string | undefined {
    return this.words.question;
  }

  /** Makes the text an answer to this question, or with none an ordinary message. */
  setQuestion(question: bigint | undefined): void {
    this.update({ ...this.words, question: question?.toString() });
  }

  type(text: string): void {
    const avoidsAgent = this.avoidsAgent && text.trim() !== "";
    this.update({ text, question: this.question, avoidsAgent });
  }

  /** Whether the text goes to the workbench even though the session is in agent mode. */
  get avoidsAgent(): boolean {
    return this.words.avoidsAgent === true;
  }

  /**
   * Routes to the workbench both the field's text and any text that has left it but is not sent
   * yet.
   */
  keepFromAgent(): void {
    this.leaving.forEach((words) => (words.avoidsAgent = true));
    this.update({ ...this.words, avoidsAgent: !this.isBlank });
  }

  allowAgent(): void {
    this.update({ ...this.words, avoidsAgent: false });
  }

  /** Empties the field. Follow it with `release` or `putBack` for the words that it returns. */
  take(request?: bigint): Words {
    const words = { ...this.words, request: this.words.request ?? request?.toString() };
    this.leaving.add(words);
    this.update({ text: "" });
    return words;
  }

  /** Forgets words that have reached the backend. */
  release(words: Words): void {
    this.leaving.delete(words);
    this.update(this.words);
  }

  /** Puts words in front of whatever is in the field. */
  putBack(returned: Words[]): void {
    if (returned.length === 0) return;
    returned.forEach((words) => this.leaving.delete(words));
    const [first, ...rest] = this.isBlank ? returned : [...returned, this.words];
    if (first) this.update(rest.reduce(join, first));
  }

  /** Empties the field if its text is a message that has turned out to have arrived. */
  clearIfArrived(hasArrived: (request: bigint) => boolean): void {
    const { request } = this.words;
    if (request !== undefined && hasArrived(BigInt(request))) this.update({ text: "" });
  }

  /**
   * Takes over the text that closed tabs left in this session. It also takes the text of sessions
   * that the backend does not list, since the user has no way to open those.
   */
  async recover(): Promise<void> {
    const records = (await availableFields()).filter(
      ({ session, owner }) => session !== this.session || owner !== String(writer),
    );
    if (records.length === 0) return;
    const { sessions } = await workbench.listSessions({});
    for (const { session, owner } of records) {
      const belongsElsewhere =
        session !== this.session && sessions.some(({ id }) => id === session);
      if (!belongsElsewhere) this.putBack(takeField(session, owner));
    }
  }

  private update(words: Words): void {
    this.words = words;
    this.isSaved = saveField(this.session, [...this.leaving, ...(this.isBlank ? [] : [words])]);
    this.onChange?.(words.text);
    redraw();
  }
}

/**
 * Joins two texts. If either was an answer, the result counts as a late answer, so it is not sent
 * until the user chooses to use it as a message.
 */
function join(first: Words, second: Words): Words {
  const hasAnswer = (first.question ?? second.question) !== undefined;
  return {
    text: `${first.text}\n${second.text}`,
    question: hasAnswer ? NO_QUESTION : undefined,
    avoidsAgent: first.avoidsAgent || second.avoidsAgent,
  };
}
