// One session: applies its events to the page, and makes the page's calls to the backend.

import { equals } from "@bufbuild/protobuf";

import type * as wire from "../generated/cas_pb";
import { ErrorKind, QuestionSchema, Role, TabEffect } from "../generated/cas_pb";
import { mayChange } from "./access";
import { AgentMode } from "./agent-mode";
import { type Failure, failure, requestId, workbench } from "./backend";
import { Chat } from "./chat";
import { Feed, type Follower } from "./feed";
import { MessageField } from "./field";
import { Goals } from "./goals";
import type { Match } from "./match";
import { Notifications } from "./notifications";
import { Outbox } from "./outbox";
import { Panes, usualMode } from "./panes";
import { PluginParts } from "./plugins";
import { Review } from "./proposal";
import { type Answer, OpenQuestion } from "./question";
import { redraw } from "./screen";
import { recover } from "./typing";
import { WaitingMessages } from "./waiting";

const SHORTEST_TOAST_TIME = 6000;
const TOAST_TIME_PER_CHARACTER = 120;
const LONGEST_TOAST_TIME = 20_000;

/** The message that the engine is working on. */
interface Turn {
  /** The message's request id. */
  id: bigint;
  /** Empty until the message has been routed. */
  intent: string;
}

export interface Context {
  session: string;
  directory: string;
  requestId?: bigint;
}

export class Session implements Follower {
  chat = new Chat();
  readonly panes = new Panes();
  readonly goals = new Goals();
  readonly feed = new Feed(this);
  readonly mode = new AgentMode(this);
  readonly outbox = new Outbox(this);
  readonly waiting = new WaitingMessages(this);
  readonly plugins = new PluginParts(this);
  readonly notifications: Notifications;
  readonly field: MessageField;
  turn?: Turn;
  question?: OpenQuestion;
  model?: wire.Model;
  jobs: wire.Progress[] = [];
  isLoaded = false;
  /** The request id of a message that the chat should scroll to when it is next drawn. */
  sought?: bigint;
  trouble?: Failure;
  toast?: string;
  /** Whether a narrow screen shows the chat or the tabs. */
  side: "chat" | "tabs" = "chat";

  private readonly end = new AbortController();
  private toastTimer?: number;
  /** Whether the events come from a snapshot, and so tell of the past. */
  private isReplaying = false;
  /** The id of the latest question. A snapshot repeats it, which must not notify again. */
  private announcedQuestion?: bigint;
  /** The names of the actions of `actOnce` that are under way or done. */
  private readonly actions = new Set<string>();

  constructor(
    readonly context: Context,
    private readonly notices: string[],
    /** Opens another session in the page, and shows `report` there. */
    private readonly switchTo: (session: string, report: string) => Promise<void>,
  ) {
    this.field = new MessageField(context.session);
    this.notifications = new Notifications(this.folder);
    void this.feed.follow(this.end.signal);
  }

  /** The last part of the session's directory. */
  get folder(): string {
    return this.context.directory.split(/[/\\]/).findLast(Boolean) ?? "/";
  }

  leave(): void {
    this.end.abort();
    this.question?.review?.discardEdit();
    this.panes.tabs.forEach(({ editor }) => editor?.destroy());
  }

  say(text: string): void {
    clearTimeout(this.toastTimer);
    this.toast = text;
    const readingTime = Math.min(text.length * TOAST_TIME_PER_CHARACTER, LONGEST_TOAST_TIME);
    const hide = (): void => ((this.toast = undefined), redraw());
    this.toastTimer = setTimeout(hide, Math.max(readingTime, SHORTEST_TOAST_TIME));
    redraw();
  }

  /** Stores all that has been typed in the tabs. If that fails, it shows why and returns false. */
  async storeTyping(): Promise<boolean> {
    try {
      await this.panes.finishTyping();
      return true;
    } catch (cause) {
      this.say(`Your last edit is not stored yet. ${cause instanceof Error ? cause.message : ""}`);
      return false;
    }
  }

  /**
   * Stores all typing and then makes the call. If either fails, it shows why and returns
   * `undefined`.
   */
  async act<T>(call: (context: Context) => Promise<T>): Promise<T | undefined> {
    return (await this.storeTyping()) ? this.call(call) : undefined;
  }

  /**
   * Like `act`, for a button that stays on screen until an event takes it away. A second action of
   * the same name does nothing, unless the first has failed.
   */
  async actOnce<T>(name: string, call: (context: Context) => Promise<T>): Promise<T | undefined> {
    if (this.actions.has(name)) return undefined;
    this.actions.add(name);
    const done = await this.act(async (context) => ({ reply: await call(context) }));
    if (!done) this.actions.delete(name);
    return done?.reply;
  }

  async call<T>(call: (context: Context) => Promise<T>): Promise<T | undefined> {
    try {
      return await call({ ...this.context, requestId: requestId() });
    } catch (cause) {
      this.say(failure(cause).text);
      return undefined;
    } finally {
      redraw();
    }
  }

  /** Returns whether the backend took the answer. A question takes only one from this page. */
  async answer(open: OpenQuestion, answer: Answer): Promise<boolean> {
    if (open.isAnswered) return false;
    open.isAnswered = true;
    const question = open.asked.id;
    const revision = answer.choice === undefined ? undefined : open.review?.revision;
    const reply = await this.call((context) =>
      workbench.answer({ context, question, revision, ...answer }),
    );
    return (open.isAnswered = reply !== undefined);
  }

  /** Selects a tab and shows its text, also on a narrow screen. A closed tab is reopened. */
  async showTab(tab: string, sought?: Match): Promise<void> {
    await this.act(async (context) => {
      await this.feed.catchUp();
      if (!this.panes.tabs.has(tab)) {
        if (!mayChange()) return this.say("That tab is closed, and this device cannot reopen it.");
        await workbench.reopenTab({ context, tab });
        await this.feed.catchUp();
      }
      const pane = this.panes.tabs.get(tab);
      if (!pane) return;
      if (pane.mode !== "edit") pane.mode = usualMode(pane.tab);
      [pane.sought, this.side] = [sought, "tabs"];
      this.question?.review?.show(false);
      this.panes.select(tab);
    });
  }

  /** Whether the backend has reported this message as waiting, running or ended. */
  hasMessage(id: bigint): boolean {
    return this.waiting.has(id) || this.chat.blocks.has(id);
  }

  isBusy(): boolean {
    return this.turn !== undefined || this.outbox.messages.length > 0;
  }

  needsEvents(): boolean {
    const isAboutToWork = this.waiting.messages.some(({ isHeld }) => !isHeld);
    return this.isBusy() || isAboutToWork || this.notifications.isExpected;
  }

  onConnection(trouble: Failure | undefined): void {
    if (this.trouble ?? trouble) redraw();
    this.trouble = trouble;
  }

  onEvent({ request, patches, update }: wire.Event): void {
    redraw();
    // The patches of `done` and `failed` clear the turn and its draft, which are needed below.
    const turn = this.turn?.id === request ? this.turn : undefined;
    const draft = this.panes.streaming;
    this.chat.apply(patches);
    patches.forEach((patch) => this.apply(patch));
    switch (update.case) {
      case "snapshot":
        return this.reset(update.value.events);
      case "workspace":
        return this.panes.update(update.value, this.turn?.id);
      case "mode":
        return this.mode.update(update.value);
      case "waiting":
        return this.waiting.update(update.value.messages);
      case "model":
        this.model = update.value;
        return;
      case "screen":
        this.plugins.screen = update.value;
        return;
      case "extensions":
        return this.plugins.extend(update.value);
      case "notification":
        return this.notifications.show(update.value);
      case "goals": {
        const news = this.goals.update(update.value.goals);
        if (news.length === 0) return;
        this.say(news.join("\n"));
        this.notifications.announce(news.join(" "), news.join("\n"));
        return;
      }
      case "done":
        if (turn) this.showOutcome(turn, update.value.of);
        if (turn) this.announceEnd(turn, "The turn has ended.");
        return this.followSwitch(request, update.value.of);
      case "failed": {
        const { kind, code, message } = update.value;
        if (turn) {
          // Unless the turn was stored after all, the page has the only copy of the draft.
          const isStored = patches.some(({ of }) => of.case === "settle");
          if (draft && code === "store" && !isStored) {
            this.chat.showUnstoredDraft(turn.id, draft.text);
          }
          this.showFailure(turn, kind);
          // Whoever has stopped a turn knows that it has ended.
          if (kind !== ErrorKind.CANCELLED) this.announceEnd(turn, "The turn has failed.");
        }
        // The list of waiting messages shows what became of one that was cancelled.
        else if (kind !== ErrorKind.CANCELLED) this.chat.note(Role.ERROR, message);
      }
    }
  }

  /** Applies a patch to the turn, its draft, its question or the jobs. `Chat` does the rest. */
  private apply({ of }: wire.Patch): void {
    const { panes } = this;
    switch (of.case) {
      case "turn":
        this.turn = { id: of.value.request, intent: of.value.intent };
        return;
      case "turnEnded":
        this.turn = panes.streaming = undefined;
        this.closeQuestion();
        return this.notifications.noteEndOfTurn();
      case "draft":
        panes.streaming = of.value;
        return this.showDraft(of.value);
      case "draftText":
        if (!panes.streaming) return;
        panes.streaming.text = (of.value.replaces ? "" : panes.streaming.text) + of.value.text;
        return;
      case "question":
        return this.openQuestion(of.value);
      case "answered":
        return this.closeQuestion();
      case "jobs":
        this.jobs = of.value.jobs;
        return;
    }
  }

  private openQuestion(asked: wire.Question): void {
    this.closeQuestion();
    const proposal = asked.approval?.proposal;
    // A change does not take the place of a tab in which the user is typing.
    this.question = new OpenQuestion(asked, proposal && new Review(proposal, !this.panes.isTyping));
    if (asked.id === this.announcedQuestion) return;
    this.announcedQuestion = asked.id;
    this.notifications.announce(`question ${asked.id}`, "A question waits for an answer.");
  }

  private announceEnd({ id }: Turn, text: string): void {
    if (!this.isReplaying) this.notifications.announce(`turn ${id}`, text);
  }

  private closeQuestion(question = this.question): void {
    if (question === this.question) this.question = undefined;
    if (question) this.notifications.withdraw(`question ${question.asked.id}`);
    if (question?.review?.isEdited && !question.isAnswered) {
      this.say("The question is no longer open, so your edit was not written.");
    }
    question?.review?.discardEdit();
  }

  /** Opens the session that this page's own `/fork` or `/resume` has led to. */
  private followSwitch(request: bigint | undefined, outcome: wire.Outcome["of"]): void {
    if (outcome.case !== "report" || request === undefined) return;
    const { done, report } = outcome.value;
    if (done?.of.case !== "switched" || this.isReplaying || !this.waiting.isOwn(request)) return;
    const { session } = done.of.value;
    void this.act(() => this.switchTo(session, report));
  }

  /**
   * Rebuilds the state from a snapshot's events. The tabs keep any typing that is not stored yet,
   * and a change that still waits for approval keeps what the user has rejected or edited.
   */
  private reset(events: wire.Event[]): void {
    const { question: earlier, turn } = this;
    [this.chat, this.jobs, this.isLoaded] = [new Chat(), [], true];
    this.turn = this.question = this.panes.streaming = undefined;
    this.goals.all = [];
    this.plugins.screen = undefined;
    this.plugins.extend(undefined);
    this.actions.clear();
    this.isReplaying = true;
    events.forEach((event) => this.onEvent(event));
    this.isReplaying = false;
    if (earlier) this.carryOver(earlier);
    if (turn && !this.turn) this.announceEnd(turn, "The turn has ended.");
    this.notices.splice(0).forEach((text) => this.chat.note(Role.NOTICE, text));
    // Text that is left in this browser waits for a token that may store it.
    if (!mayChange()) return;
    void this.field
      .recover()
      // The next snapshot tries again.
      .catch(() => undefined)
      .then(() => this.field.clearIfArrived((id) => this.hasMessage(id)));
    recover().catch((cause: unknown) => {
      this.say(`Earlier typing is not stored yet. ${failure(cause).text}`);
    });
  }

  /** Keeps the review from before a snapshot, if the same question is still open. */
  private carryOver(earlier: OpenQuestion): void {
    const asked = this.question?.asked;
    if (!asked || !equals(QuestionSchema, asked, earlier.asked)) this.closeQuestion(earlier);
    else this.question = new OpenQuestion(asked, earlier.review);
  }

  /** Selects the tab that the model has begun to edit, or else the draft of a new one. */
  private showDraft({ id, tab }: wire.Draft): void {
    if (!this.turn || !this.maySwitchView(this.turn.id)) return;
    this.panes.select(this.panes.tabs.has(tab) ? tab : id);
    this.side = "tabs";
  }

  /** Selects the tab that a finished turn wrote. If an edit changed it, the changes are shown. */
  private showOutcome({ id, intent }: Turn, outcome: wire.Outcome["of"]): void {
    const written =
      outcome.case === "tab"
        ? outcome.value.tab
        : outcome.case === "command"
          ? outcome.value.tabs.at(-1)
          : undefined;
    const pane = written && this.panes.tabs.get(written.id);
    if (!pane || !this.maySwitchView(id)) return;
    this.panes.select(pane.tab.id);
    const isEdited =
      intent === "edit" &&
      outcome.case === "tab" &&
      outcome.value.change?.effect !== TabEffect.UNCHANGED;
    pane.mode = isEdited ? "changes" : usualMode(pane.tab);
  }

  /** Selects the draft that a failed turn left. If it left none, the chat shows the error. */
  private showFailure({ id }: Turn, kind: ErrorKind): void {
    if (!this.maySwitchView(id)) return;
    if (this.panes.drafts.some((draft) => draft.id === id)) this.panes.select(id);
    else if (kind !== ErrorKind.CANCELLED) this.side = "chat";
  }

  /**
   * Whether the page may switch to the tab or the error that this request produces. Another
   * client's work must not change the tab that a half-typed message would act on.
   */
  private maySwitchView(request: bigint): boolean {
    return !this.panes.isTyping && (this.waiting.isOwn(request) || this.field.isBlank);
  }
}
