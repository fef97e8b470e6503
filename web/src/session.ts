// One session: what its events do to the page, and what the page can ask of it.

import type * as wire from "../generated/cas_pb";
import { ErrorKind, Role } from "../generated/cas_pb";
import { AgentMode } from "./agent-mode";
import { type Failure, failure, requestId, workbench } from "./backend";
import { Chat } from "./chat";
import { Feed, type Follower } from "./feed";
import { MessageField } from "./field";
import { Goals } from "./goals";
import type { Match } from "./match";
import { Outbox } from "./outbox";
import { Panes, usualMode } from "./panes";
import { type Answer, OpenQuestion } from "./question";
import { redraw } from "./screen";
import { recover } from "./typing";
import { WaitingMessages } from "./waiting";

const SHORTEST_TOAST_TIME = 6000;
const TOAST_TIME_PER_CHARACTER = 120;
const LONGEST_TOAST_TIME = 20_000;

interface Turn {
  id: bigint;
  intent: string;
  /** Its latest stored form, to be shown when it ends. */
  stored?: wire.Exchange;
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
  readonly field: MessageField;
  turn?: Turn;
  question?: OpenQuestion;
  model?: wire.Model;
  usage?: wire.Usage;
  jobs: wire.Progress[] = [];
  isLoaded = false;
  /** A message to bring into view. */
  sought?: bigint;
  trouble?: Failure;
  toast?: string;
  /** Which of the two a narrow screen shows. */
  side: "chat" | "tabs" = "chat";

  private readonly end = new AbortController();
  private toastTimer?: number;
  /** The names of the actions of `actOnce` that are under way or done. */
  private readonly actions = new Set<string>();

  constructor(
    readonly context: Context,
    private readonly notices: string[],
  ) {
    this.field = new MessageField(context.session);
    void this.feed.follow(this.end.signal);
  }

  leave(): void {
    this.end.abort();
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

  /** Stores all that has been typed in the tabs. A failure is shown, and gives false. */
  async storeTyping(): Promise<boolean> {
    try {
      await this.panes.finishTyping();
      return true;
    } catch (cause) {
      this.say(`Your last edit is not stored yet. ${cause instanceof Error ? cause.message : ""}`);
      return false;
    }
  }

  /** Makes a call once all typing is stored. A failure is shown, and gives `undefined`. */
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
    const reply = await this.call((context) => workbench.answer({ context, question, ...answer }));
    return (open.isAnswered = reply !== undefined);
  }

  /** Puts a tab's text on show, on a narrow screen too. A closed tab is reopened. */
  async showTab(tab: string, sought?: Match): Promise<void> {
    await this.act(async (context) => {
      await this.feed.catchUp();
      if (!this.panes.tabs.has(tab)) {
        await workbench.reopenTab({ context, tab });
        await this.feed.catchUp();
      }
      const pane = this.panes.tabs.get(tab);
      if (!pane) return;
      if (pane.mode !== "edit") pane.mode = usualMode(pane.tab);
      [pane.sought, this.side] = [sought, "tabs"];
      this.panes.select(tab);
    });
  }

  /** Whether the events have shown this message, as waiting, at work or ended. */
  hasMessage(id: bigint): boolean {
    return this.waiting.has(id) || this.chat.blocks.has(id);
  }

  isBusy(): boolean {
    return this.turn !== undefined || this.outbox.messages.length > 0;
  }

  onConnection(trouble: Failure | undefined): void {
    if (this.trouble ?? trouble) redraw();
    this.trouble = trouble;
  }

  onEvent({ request, update }: wire.Event): void {
    redraw();
    const turn = this.turn?.id === request ? this.turn : undefined;
    switch (update.case) {
      case "snapshot":
        return this.reset(update.value.events);
      case "workspace":
        return this.panes.update(update.value, this.turn?.id);
      case "exchange":
        if (this.turn?.id === update.value.request) this.turn.stored = update.value;
        else this.chat.settle(update.value);
        return;
      case "began":
        this.turn = { id: request ?? 0n, intent: "" };
        return this.chat.add(this.turn.id, Role.USER, update.value.text);
      case "mode":
        return this.mode.update(update.value);
      case "waiting":
        return this.waiting.update(update.value.messages);
      case "steered":
        if (this.turn) this.chat.add(this.turn.id, Role.USER, update.value.text);
        return;
      case "model":
        this.model = update.value;
        return;
      case "usage":
        this.usage = update.value;
        return;
      case "goals": {
        const news = this.goals.update(update.value.goals);
        if (news.length > 0) this.say(news.join("\n"));
        return;
      }
      case "progress":
        this.jobs = this.jobs.filter(({ label }) => label !== update.value.label);
        if (!update.value.finished) this.jobs.push(update.value);
        return;
      default:
        if (turn) this.during(turn, update);
        else if (update.case === "notice") this.chat.note(Role.NOTICE, update.value.text);
        // The list of waiting messages shows what became of one that was cancelled.
        else if (update.case === "failed" && update.value.kind !== ErrorKind.CANCELLED) {
          this.chat.note(Role.ERROR, update.value.message);
        }
    }
  }

  /** The tabs stay, with any typing that is not stored yet. */
  private reset(events: wire.Event[]): void {
    [this.chat, this.jobs, this.isLoaded] = [new Chat(), [], true];
    this.turn = this.question = this.panes.streaming = undefined;
    this.goals.all = [];
    this.actions.clear();
    events.forEach((event) => this.onEvent(event));
    this.notices.splice(0).forEach((text) => this.chat.note(Role.NOTICE, text));
    void this.field
      .recover()
      // The next snapshot tries again.
      .catch(() => undefined)
      .then(() => this.field.clearIfArrived((id) => this.hasMessage(id)));
    recover().catch((cause: unknown) => {
      this.say(`Earlier typing is not stored yet. ${failure(cause).text}`);
    });
  }

  private during(turn: Turn, update: wire.Event["update"]): void {
    const { chat, panes } = this;
    switch (update.case) {
      case "routed":
        turn.intent = update.value.intent;
        return;
      case "draft":
        panes.streaming = update.value;
        if (!this.leads(turn.id)) return;
        panes.select(panes.tabs.has(update.value.tab) ? update.value.tab : update.value.id);
        this.side = "tabs";
        return;
      case "replace":
        if (panes.streaming) panes.streaming.text = "";
        else chat.retract(turn.id);
        return this.write(turn, update.value.text);
      case "text":
        return this.write(turn, update.value.text);
      case "reasoning":
        return chat.stream(turn.id, Role.REASONING, update.value.text);
      case "output":
        return chat.stream(turn.id, Role.OUTPUT, update.value.text);
      case "call":
        return chat.call(turn.id, update.value);
      case "diff":
        return chat.add(turn.id, Role.DIFF, update.value.text);
      case "notice":
        return chat.add(turn.id, Role.NOTICE, update.value.text);
      case "question":
        this.question = new OpenQuestion(update.value);
        return;
      case "answered":
        if (this.question?.asked.id === update.value) this.question = undefined;
        return;
      case "done":
        return this.finish(turn, update.value.of);
      case "failed":
        return this.fail(turn, update.value);
    }
  }

  private write(turn: Turn, text: string): void {
    if (this.panes.streaming) this.panes.streaming.text += text;
    else this.chat.stream(turn.id, Role.ASSISTANT, text);
  }

  private finish({ id, stored, intent }: Turn, outcome: wire.Outcome["of"]): void {
    if (stored) this.chat.settle(stored);
    this.turn = this.question = this.panes.streaming = undefined;
    const written =
      outcome.case === "tab"
        ? outcome.value.tab
        : outcome.case === "command"
          ? outcome.value.tabs.at(-1)
          : undefined;
    const pane = written && this.panes.tabs.get(written.id);
    if (!pane || !this.leads(id)) return;
    this.panes.select(pane.tab.id);
    const isNews =
      intent === "edit" && outcome.case === "tab" && !outcome.value.report.startsWith("no change");
    pane.mode = isNews ? "changes" : usualMode(pane.tab);
  }

  private fail({ id, stored }: Turn, { kind, code, message, hint }: wire.Error): void {
    const text = hint === undefined ? message : `${message}\n${hint}`;
    const { streaming } = this.panes;
    // The page has the only copy.
    if (streaming && code === "store") this.chat.add(id, Role.UNFINISHED, streaming.text);
    if (stored?.messages.at(-1)?.text === text) this.chat.settle(stored);
    else this.chat.add(id, Role.ERROR, text);
    this.turn = this.question = this.panes.streaming = undefined;
    if (!this.leads(id)) return;
    if (this.panes.drafts.some((draft) => draft.id === id)) this.panes.select(id);
    else if (kind !== ErrorKind.CANCELLED) this.side = "chat";
  }

  /**
   * Whether the page turns to what this message does. Another client's work must not change the
   * tab that a half-typed message would act on.
   */
  private leads(request: bigint): boolean {
    return !this.panes.isTyping && (this.waiting.isOwn(request) || this.field.isBlank);
  }
}
