// One session: what its events do to the page, and what the page can ask of it.

import type { MessageInitShape } from "@bufbuild/protobuf";

import type * as wire from "../generated/cas_pb";
import { ErrorKind, Role } from "../generated/cas_pb";
import { type Failure, failure, requestId, workbench } from "./backend";
import { Chat } from "./chat";
import { type Follower, follow } from "./feed";
import { Goals } from "./goals";
import { Panes, usualMode } from "./panes";
import { redraw } from "./screen";
import { recover } from "./typing";

const TOAST_TIME = 6000;

type Prompt = MessageInitShape<typeof wire.PromptSchema>;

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
  turn?: Turn;
  question?: wire.Question;
  /** This page's messages, from when they are sent to when they begin. */
  readonly waiting = new Map<bigint, string>();
  model?: wire.Model;
  usage?: wire.Usage;
  jobs: wire.Progress[] = [];
  isLoaded = false;
  /** How many messages this page has sent. Each takes the chat to its end. */
  sent = 0;
  /** A message to bring into view. */
  sought?: bigint;
  /** Whether a message is being typed. Other clients' work must not change what it would do. */
  isComposing = false;
  trouble?: Failure;
  toast?: string;
  /** Which of the two a narrow screen shows. */
  side: "chat" | "tabs" = "chat";
  isForAgent = false;
  autonomy?: wire.Autonomy;
  /** Words that came too late, for the composer to take back. */
  returned: string[] = [];

  private readonly end = new AbortController();
  private toastTimer?: number;
  /** A message that may or may not have arrived keeps its id, so that it acts once. */
  private unconfirmed?: { id: bigint; prompt: string };
  private readonly own = new Set<bigint>();

  constructor(
    readonly context: Context,
    private readonly notices: string[],
  ) {
    void follow(this, this.end.signal);
  }

  leave(): void {
    this.end.abort();
    this.panes.tabs.forEach(({ editor }) => editor?.destroy());
  }

  say(text: string): void {
    clearTimeout(this.toastTimer);
    this.toast = text;
    this.toastTimer = setTimeout(() => ((this.toast = undefined), redraw()), TOAST_TIME);
    redraw();
  }

  /** Makes a call once all typing is stored. A failure is shown, and gives `undefined`. */
  async act<T>(call: (context: Context) => Promise<T>): Promise<T | undefined> {
    try {
      await this.panes.finishTyping();
    } catch (cause) {
      this.say(`Your last edit is not stored yet. ${cause instanceof Error ? cause.message : ""}`);
      return undefined;
    }
    return this.call(call);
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

  prompt(text: string): Prompt {
    const key = this.panes.selected;
    const of: wire.Selection["of"] =
      typeof key === "bigint" ? { case: "draft", value: key } : { case: "tab", value: key ?? "" };
    const selected = key === undefined ? undefined : { of };
    const { isForAgent: agent, autonomy } = this;
    return { text, selected, agent, autonomy, history: true, attended: true };
  }

  /** Says whether the backend has it. */
  async send(text: string): Promise<boolean> {
    const prompt = this.prompt(text);
    const whole = JSON.stringify([
      text,
      String(this.panes.selected),
      prompt.agent,
      prompt.autonomy,
    ]);
    if (this.unconfirmed?.prompt !== whole) this.unconfirmed = { id: requestId(), prompt: whole };
    const { id } = this.unconfirmed;
    this.own.add(id);
    this.waiting.set(id, text);
    this.sent++;
    const accepted = await this.act((context) =>
      workbench.send({ context: { ...context, requestId: id }, prompt }),
    );
    if (!accepted || accepted.isRepeat) this.waiting.delete(id);
    if (accepted) this.unconfirmed = undefined;
    return accepted !== undefined;
  }

  /** Words that the agent's turn ends without are the next message. */
  async steer(words: string): Promise<boolean> {
    const id = requestId();
    this.waiting.set(id, words);
    const context = { ...this.context, requestId: id };
    const refusal = await workbench.steer({ context, words }).then(() => undefined, failure);
    this.waiting.delete(id);
    if (refusal?.code === "no-agent") return this.send(words);
    if (refusal) this.say(refusal.text);
    return refusal === undefined;
  }

  cancel(): void {
    void this.call((context) => workbench.cancel({ context }));
  }

  isBusy(): boolean {
    return this.turn !== undefined;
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
        this.waiting.delete(this.turn.id);
        return this.chat.add(this.turn.id, Role.USER, update.value.text);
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
        else if (update.case === "failed") this.takeBack(request ?? 0n);
    }
  }

  /** The tabs stay, with any typing that is not stored yet. */
  private reset(events: wire.Event[]): void {
    const unfinished = this.turn && this.chat.blocks.get(this.turn.id)?.[0]?.text;
    const earlier = new Map(this.waiting);
    if (this.turn && unfinished !== undefined) earlier.set(this.turn.id, unfinished);
    [this.chat, this.jobs, this.isLoaded] = [new Chat(), [], true];
    this.turn = this.question = this.panes.streaming = undefined;
    this.goals.all = [];
    events.forEach((event) => this.onEvent(event));
    this.notices.splice(0).forEach((text) => this.chat.note(Role.NOTICE, text));
    for (const [id, text] of earlier) {
      if (this.chat.blocks.has(id)) this.waiting.delete(id);
      else if (id !== this.unconfirmed?.id) void this.lookFor(id, text);
    }
    recover().catch((cause: unknown) => {
      this.say(`Earlier typing is not stored yet. ${failure(cause).text}`);
    });
  }

  /** A message that a backend has lost in a crash goes back to the user. */
  private async lookFor(requestId: bigint, text: string): Promise<void> {
    const context = { ...this.context, requestId };
    const refusal = await workbench.wait({ context }).then(() => undefined, failure);
    if (refusal?.code !== "no-message") return;
    this.waiting.set(requestId, text);
    this.takeBack(requestId);
    this.say("The backend stopped before it had stored your message.");
  }

  private takeBack(request: bigint): void {
    const text = this.waiting.get(request);
    if (text === undefined) return;
    this.returned.push(text);
    this.say("Your message was cancelled before it began.");
    this.waiting.delete(request);
  }

  private during(turn: Turn, update: wire.Event["update"]): void {
    const { chat, panes } = this;
    switch (update.case) {
      case "routed":
        turn.intent = update.value.intent;
        this.isForAgent ||= turn.intent === "agent" && this.own.has(turn.id);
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
      case "steered":
        return chat.add(turn.id, Role.USER, update.value.text);
      case "notice":
        return chat.add(turn.id, Role.NOTICE, update.value.text);
      case "question":
        this.question = update.value;
        return;
      case "answered":
        this.question = undefined;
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
    [pane.mode, pane.reviewed] = [isNews ? "changes" : usualMode(pane.tab), written.version];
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

  /** Whether the page turns to what this message does. */
  private leads(request: bigint): boolean {
    return !this.panes.isTyping && (this.own.has(request) || !this.isComposing);
  }
}
