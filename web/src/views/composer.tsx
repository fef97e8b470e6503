// Where a message is typed, with its menu of commands and a word on what Enter will do.

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { Autonomy, type CommandInfo, Kind, type Routing } from "../../generated/cas_pb";
import { workbench } from "../backend";
import { LEVELS, matching, runOwn } from "../commands";
import type { Page } from "../page";
import { redraw } from "../screen";
import type { Session } from "../session";
import { answerButton } from "./question";

const ROUTING_DELAY = 120;
const ROUTED_LENGTH = 16_000;

export function Composer({ page, session }: { page: Page; session: Session }): JSX.Element {
  const key = `cas-message:${session.context.session}`;
  const [text, setText] = useState(sessionStorage.getItem(key) ?? "");
  const [commands, setCommands] = useState<CommandInfo[]>([]);
  const [highlighted, setHighlighted] = useState(0);
  const [route, setRoute] = useState<Routing>();
  const field = useRef<HTMLTextAreaElement>(null);
  const { context, turn, isForAgent } = session;
  const hasKeyboard = matchMedia("(pointer: fine)").matches;
  const menu = matching(commands, text);
  session.isComposing = text !== "";

  const giveBack = (words: string): void => setText((since) => `${words}\n${since}`.trimEnd());
  useEffect(() => session.returned.splice(0).reverse().forEach(giveBack));
  useEffect(() => void (hasKeyboard && field.current?.focus()), []);
  useLayoutEffect(() => {
    const area = field.current;
    if (area?.offsetParent == null) return;
    area.style.height = "auto";
    area.style.height = `${area.scrollHeight}px`;
  }, [text]);
  useEffect(() => {
    if (!text.startsWith("/")) return;
    workbench.listCommands({ context }).then(
      (it) => setCommands(it.commands),
      () => undefined,
    );
  }, [text.startsWith("/")]);
  useEffect(() => {
    sessionStorage.setItem(key, text.length > ROUTED_LENGTH ? "" : text);
    if (text.trim() === "" || text.startsWith("/")) return setRoute(undefined);
    const [prompt, stale] = [session.prompt(text.slice(0, ROUTED_LENGTH)), new AbortController()];
    const ask = (): void =>
      void workbench.route({ context, prompt }, stale).then(setRoute, () => undefined);
    const timer = setTimeout(ask, ROUTING_DELAY);
    return () => (clearTimeout(timer), stale.abort());
  }, [text, session.panes.selected, isForAgent]);
  useEffect(() => {
    document.getElementById(`command-${highlighted}`)?.scrollIntoView({ block: "nearest" });
  }, [highlighted]);

  const submit = async (words: string): Promise<void> => {
    if (words.trim() === "") return;
    const button = session.question && answerButton(words);
    if (button?.disabled) return session.say("Read it to the end first");
    setText("");
    if (button) return button.click();
    redraw();
    if (runOwn(page, session, words)) return;
    session.side = "chat";
    const steers = turn?.intent === "agent" && isForAgent && !words.startsWith("/");
    if (!(await (steers ? session.steer(words) : session.send(words)))) giveBack(words);
  };
  const complete = ({ name }: CommandInfo): void => {
    setText(`/${name} `);
    field.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const [chosen, step] = [menu[highlighted], { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    const isEnter = event.key === "Enter" && !event.shiftKey && !event.altKey;
    // Safari ends a composition before the key that ends it.
    if (event.isComposing || event.keyCode === 229) return;
    else if (chosen && step) setHighlighted((highlighted + step + menu.length) % menu.length);
    else if (chosen && event.key === "Tab" && !event.shiftKey) complete(chosen);
    else if (chosen && isEnter && text !== `/${chosen.name}`) complete(chosen);
    else if (chosen && event.key === "Escape") setCommands([]);
    else if (isEnter && (hasKeyboard || event.ctrlKey || event.metaKey)) void submit(text);
    else if (event.key === "Escape" && turn) session.cancel();
    else return;
    event.preventDefault();
  };

  return (
    <form class="composer" onSubmit={(event) => (event.preventDefault(), void submit(text))}>
      <ul
        id="commands"
        role="listbox"
        aria-label="Commands"
        hidden={menu.length === 0}
        tabIndex={-1}
      >
        {menu.map((command, at) => (
          <li
            id={`command-${at}`}
            role="option"
            aria-selected={at === highlighted}
            onClick={() => complete(command)}
          >
            <code>
              /{command.name} <span class="muted">{command.arguments}</span>
            </code>
            <span class="muted">{command.summary}</span>
          </li>
        ))}
      </ul>
      <textarea
        id="message"
        ref={field}
        rows={1}
        value={text}
        aria-label="Message"
        placeholder={isForAgent ? "Give the agent a task" : "Ask, or type / for commands"}
        aria-controls="commands"
        aria-activedescendant={menu.length > 0 ? `command-${highlighted}` : undefined}
        onInput={(event) => (setText(event.currentTarget.value), setHighlighted(0))}
        onKeyDown={onKeyDown}
      />
      <div class="row">
        <button
          type="button"
          class="toggle"
          aria-pressed={isForAgent}
          onClick={() => ((session.isForAgent = !isForAgent), redraw())}
        >
          Agent
        </button>
        {isForAgent && (
          <select
            aria-label="Autonomy"
            disabled={turn?.intent === "agent"}
            value={session.autonomy ?? page.status?.autonomy}
            onChange={(event) => (session.autonomy = Number(event.currentTarget.value))}
          >
            {LEVELS.map((level) => (
              <option value={level}>{Autonomy[level].toLowerCase()}</option>
            ))}
          </select>
        )}
        <span class="route muted">{route && describe(route)}</span>
        {turn && (
          <button type="button" onClick={() => session.cancel()}>
            Stop
          </button>
        )}
        <button class="primary" disabled={text.trim() === ""}>
          Send
        </button>
      </div>
    </form>
  );
}

function describe({ intent, kind, title, targets, problem }: Routing): string {
  const what =
    intent === "create" && kind !== undefined ? `new ${Kind[kind].toLowerCase()}` : intent;
  return [what, problem ?? title ?? targets.join(", ")].filter(Boolean).join(" · ");
}
