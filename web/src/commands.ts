// The slash commands that are about the page, which the backend never sees.

import { Autonomy, type CommandInfo } from "../generated/cas_pb";
import type { Page } from "./page";
import type { Mode } from "./panes";
import type { Session } from "./session";

const ONLY_IN_A_TERMINAL = ["attach", "theme", "vim", "quit"];
const BARE = ["new", "sessions", "diff", "history"];
export const LEVELS = [Autonomy.SUGGEST, Autonomy.CONFIRM, Autonomy.RUN];

export function matching(commands: CommandInfo[], typed: string): CommandInfo[] {
  const start = /^\/(\S*)$/.exec(typed.toLowerCase())?.[1];
  const fits = ({ name }: CommandInfo): boolean =>
    start !== undefined &&
    name.toLowerCase().startsWith(start) &&
    !ONLY_IN_A_TERMINAL.includes(name);
  return commands.filter(fits).sort((a, b) => Number(b.name === start) - Number(a.name === start));
}

/** Says whether it was one. */
export function runOwn(page: Page, session: Session, typed: string): boolean {
  const pane = session.panes.current;
  const show = (mode: Mode): void => {
    if (!pane) return session.say("No tab is open");
    [pane.mode, pane.reviewed, session.side] = [mode, pane.tab.version, "tabs"];
  };
  const [name, word] = typed.trim().toLowerCase().split(/\s+/);
  if (name === "/autonomy" && session.turn?.intent === "agent") {
    session.say("The agent keeps its level while it works; stop it first");
  } else if (name === "/autonomy") {
    const level = LEVELS.find((level) => Autonomy[level].toLowerCase() === word);
    if (level === undefined) session.say("usage: /autonomy suggest, confirm or run");
    else [session.autonomy, session.isForAgent] = [level, true];
  } else if (name === "/copy") {
    const entries = [...session.chat.blocks.values()].at(-1);
    const text = word === "reply" ? entries?.at(-1)?.text : pane?.typing.text;
    if (text === undefined) session.say("There is nothing to copy");
    else void copy(session, text);
  } else if (ONLY_IN_A_TERMINAL.some((other) => name === `/${other}`)) {
    session.say(`${name} works only in the terminal`);
  } else if (word !== undefined && BARE.some((own) => name === `/${own}`)) {
    session.say(`${name} takes no more words`);
  } else if (word !== undefined) return false;
  else if (name === "/help") session.returned.push("/");
  else if (name === "/agent") session.isForAgent = !session.isForAgent;
  else if (name === "/new") void page.openNew();
  else if (name === "/sessions") page.showsSessions = true;
  else if (name === "/diff") show("changes");
  else if (name === "/history") show("history");
  else return false;
  return true;
}

export async function copy(session: Session, text: string): Promise<void> {
  const copied = navigator.clipboard.writeText(text);
  session.say(
    await copied.then(
      () => "Copied",
      () => "The browser does not allow copying",
    ),
  );
}
