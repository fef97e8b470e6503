// The message field, with its menu of suggestions and a hint about what Enter will do.

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { type CommandInfo, Kind, type Routing } from "../../generated/cas_pb";
import { LEVELS, levelName } from "../agent-mode";
import { workbench } from "../backend";
import { matching } from "../commands";
import { type Suggestion, suggest, unfinishedIn } from "../completion";
import { promptOf } from "../outbox";
import type { Page } from "../page";
import { type Meaning, meaningOf } from "../question";
import { redraw, visible } from "../screen";
import type { Session } from "../session";
import { submit } from "../submit";
import { useReply } from "./reply";

const ROUTING_DELAY = 120;
const COMPLETION_DELAY = 80;
const ROUTED_LENGTH = 16_000;

export function Composer({ page, session }: { page: Page; session: Session }): JSX.Element {
  const [isMenuDismissed, setMenuDismissed] = useState(false);
  /** The line of the menu that the arrow keys have moved to. */
  const [moved, setMoved] = useState<number>();
  const input = useRef<HTMLTextAreaElement>(null);
  const { field, outbox, question } = session;
  const { text } = field;
  const { isForAgent } = session.mode;
  const hasKeyboard = matchMedia("(pointer: fine)").matches;
  const meaning = meaningOf(field, question);
  const isCommand = text.startsWith("/");
  const known = useRef<CommandInfo[]>([]);
  useReply(
    session,
    async (context) => {
      if (isCommand) known.current = (await workbench.listCommands({ context })).commands;
    },
    isCommand,
  );
  const hasThemes = session.plugins.themes.length > 0;
  const commands = known.current.filter(({ name }) => name !== "theme" || hasThemes);
  const unfinished = meaning.kind === "message" ? unfinishedIn(session, commands, text) : undefined;
  const { value: suggested } = useReply(
    session,
    async (_, signal) => unfinished && { text, all: await suggest(session, unfinished, signal) },
    unfinished && text,
    COMPLETION_DELAY,
  );
  const menuFor = (typed: string): Suggestion[] => {
    if (isMenuDismissed) return [];
    if (suggested?.text === typed) return suggested.all.filter(({ result }) => result !== typed);
    return matching(commands, typed).map(commandLine);
  };
  const menu = menuFor(text);
  const highlighted = moved ?? (isCommandName(text) ? 0 : undefined);
  const isRouted = !field.isBlank && !isCommand && meaning.kind === "message";
  const routed = text.slice(0, ROUTED_LENGTH);
  const routing = useReply(
    session,
    async (context, signal) => {
      const prompt = promptOf(routed, outbox.selected, field.avoidsAgent);
      return isRouted ? workbench.route({ context, prompt }, { signal }) : undefined;
    },
    `${isRouted} ${isForAgent} ${outbox.selected} ${routed}`,
    isRouted ? ROUTING_DELAY : 0,
  );
  const route = isRouted && !routing.trouble ? routing.value : undefined;

  useLayoutEffect(() => {
    field.onChange = (text) => {
      if (input.current && input.current.value !== text) input.current.value = text;
    };
    field.onChange(field.text);
  }, []);
  useEffect(() => void (hasKeyboard && input.current?.focus()), []);
  useLayoutEffect(() => {
    const area = input.current;
    if (area?.offsetParent == null) return;
    area.style.height = "auto";
    area.style.height = `${area.scrollHeight}px`;
  }, [text]);
  useEffect(() => setMenuDismissed(false), [isCommand, unfinished?.before]);
  useEffect(() => {
    document.getElementById(`command-${highlighted}`)?.scrollIntoView({ block: "nearest" });
  }, [highlighted]);

  // A text is an answer only if it is begun, or wholly replaced, while the question is open.
  const noteBeginning = ({ selectionStart, selectionEnd, value }: HTMLTextAreaElement): void => {
    const kept = value.slice(0, selectionStart) + value.slice(selectionEnd);
    if (kept.trim() === "") field.setQuestion(session.question?.asked.id);
  };
  const onInput = (event: InputEvent): void => {
    const { value } = event.currentTarget as HTMLTextAreaElement;
    // In Firefox, text that a script inserts comes with no `beforeinput`.
    if (field.isBlank && !event.isComposing) field.setQuestion(session.question?.asked.id);
    field.type(value);
    setMoved(undefined);
  };
  const complete = ({ result }: Suggestion): void => {
    field.type(result);
    setMoved(undefined);
    input.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    // Keys can come faster than the page is drawn, so this reads the field and not `text`.
    const lines = menuFor(field.text);
    // Enter sends arguments and mentions as they are, unless the user has moved to a suggestion.
    const at = moved ?? (isCommandName(field.text) ? 0 : undefined);
    const chosen = lines[at ?? 0];
    const entersLine = at !== undefined && field.text !== chosen?.label;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const isEnter = event.key === "Enter" && !event.shiftKey && !event.altKey;
    // Safari ends a composition before the key that ends it.
    if (event.isComposing || event.keyCode === 229) return;
    else if (chosen && step)
      setMoved(((at ?? (step > 0 ? -1 : 0)) + step + lines.length) % lines.length);
    else if (chosen && event.key === "Tab" && !event.shiftKey) complete(chosen);
    else if (chosen && isEnter && entersLine) complete(chosen);
    else if (chosen && event.key === "Escape") setMenuDismissed(true);
    else if (isEnter && (hasKeyboard || event.ctrlKey || event.metaKey)) submit(page, session);
    else if (event.key === "Escape" && session.isBusy()) outbox.stop();
    else return;
    event.preventDefault();
  };

  return (
    <form class="composer" onSubmit={(event) => (event.preventDefault(), submit(page, session))}>
      <ul
        id="commands"
        role="listbox"
        aria-label={unfinished ? "Suggestions" : "Commands"}
        hidden={menu.length === 0}
        tabIndex={-1}
      >
        {menu.map((line, at) => (
          <li
            id={`command-${at}`}
            role="option"
            aria-selected={at === highlighted}
            onClick={() => complete(line)}
          >
            <code>
              {visible(line.label)} <span class="muted">{line.detail}</span>
            </code>
            <span class="muted">{visible(line.summary)}</span>
          </li>
        ))}
      </ul>
      <Note session={session} meaning={meaning} />
      <textarea
        id="message"
        ref={input}
        rows={1}
        aria-label="Message"
        placeholder={placeholder(session)}
        aria-controls="commands"
        aria-activedescendant={
          menu.length > 0 && highlighted !== undefined ? `command-${highlighted}` : undefined
        }
        onCompositionStart={(event) => noteBeginning(event.currentTarget)}
        onBeforeInput={(event) => event.isComposing || noteBeginning(event.currentTarget)}
        onInput={onInput}
        onKeyDown={onKeyDown}
      />
      <div class="row">
        <ModeControls session={session} />
        <span class="route muted">{route && describe(route)}</span>
        {session.isBusy() && (
          <button type="button" onClick={() => outbox.stop()}>
            Stop
          </button>
        )}
        <button class="primary" disabled={field.isBlank}>
          Send
        </button>
      </div>
    </form>
  );
}

function isCommandName(text: string): boolean {
  return /^\/\S*$/.test(text);
}

function commandLine({ name, arguments: detail, summary }: CommandInfo): Suggestion {
  return { label: `/${name}`, detail, summary, result: `/${name} ` };
}

/** Shows the engine's mode. A control changes only once the engine has reported the change. */
function ModeControls({ session: { mode } }: { session: Session }): JSX.Element {
  const { current } = mode;
  return (
    <>
      <button
        type="button"
        class="toggle"
        disabled={!current}
        aria-pressed={mode.isForAgent}
        onClick={() => mode.toggleAgent()}
      >
        Agent
      </button>
      <select
        aria-label="Autonomy"
        title="How much the agent may do without asking"
        disabled={!current}
        value={current?.autonomy ?? ""}
        onChange={(event) => (
          mode.change({ autonomy: Number(event.currentTarget.value) }),
          redraw()
        )}
      >
        {LEVELS.map((level) => (
          <option value={level}>{levelName(level)}</option>
        ))}
      </select>
    </>
  );
}

/**
 * Tells the user when the field's text will not be sent as an ordinary message, or cannot be saved.
 */
function Note({ session, meaning }: { session: Session; meaning: Meaning }): JSX.Element | null {
  const { field, question } = session;
  if (meaning.kind === "late") {
    return (
      <div class="note row notice" role="alert">
        <span class="grow">It is too late for these words to answer their question.</span>
        <button type="button" onClick={() => field.setQuestion(undefined)}>
          Use as a message
        </button>
        <button type="button" onClick={() => field.type("")}>
          Clear
        </button>
      </div>
    );
  } else if (!field.isSaved) {
    return (
      <div class="note notice" role="alert">
        The browser has no room to save this text. Send or copy it before you close the page.
      </div>
    );
  } else if (meaning.kind === "answer" && meaning.question.asked.takesText) {
    return <div class="note answer muted">Answers the question with these words</div>;
  } else if (meaning.kind === "answer") {
    const { choice, reason } = meaning.answer;
    const no = reason === undefined ? "No" : "No, with these words as the reason";
    const label = choice === undefined ? no : meaning.question.labels[Number(choice)];
    return <div class="note answer muted">Answers: {visible(label ?? "")}</div>;
  } else if (question && !field.isBlank) {
    return <div class="note muted">This is a message. The question stays open.</div>;
  }
  return null;
}

function placeholder({ question, mode }: Session): string {
  if (question?.asked.approval) return "Answer yes, or no and why";
  if (question?.asked.takesText) return "Type the answer";
  if (question) return "Answer, or write a message";
  return mode.isForAgent ? "Give the agent a task" : "Ask, or type / for commands";
}

function describe({ intent, kind, title, targets, problem }: Routing): string {
  const what =
    intent === "create" && kind !== undefined ? `new ${Kind[kind].toLowerCase()}` : intent;
  return [what, problem ?? title ?? targets.join(", ")].filter(Boolean).join(" · ");
}
