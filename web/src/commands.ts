// The slash commands that the page carries out itself, so that they never wait for a turn.

import type { CommandInfo } from "../generated/cas_pb";
import { LEVELS, levelName } from "./agent-mode";
import type { Page } from "./page";
import type { Mode } from "./panes";
import type { Session } from "./session";
import { chooseTheme } from "./theme";

const ONLY_IN_A_TERMINAL = ["attach", "vim", "quit"];
const BARE = ["new", "clear", "sessions", "diff", "history"];

export function matching(commands: CommandInfo[], typed: string): CommandInfo[] {
  const start = /^\/(\S*)$/.exec(typed.toLowerCase())?.[1];
  const fits = ({ name }: CommandInfo): boolean =>
    start !== undefined &&
    name.toLowerCase().startsWith(start) &&
    !ONLY_IN_A_TERMINAL.includes(name);
  return commands.filter(fits).sort((a, b) => Number(b.name === start) - Number(a.name === start));
}

/** Runs `typed` if it is a command that the page handles itself, and returns whether it was. */
export function runOwn(page: Page, session: Session, typed: string): boolean {
  const pane = session.panes.current;
  const show = (mode: Mode): void => {
    if (!pane) return session.say("No tab is open");
    [pane.mode, session.side] = [mode, "tabs"];
    session.question?.review?.show(false);
  };
  const [name, word] = typed.trim().toLowerCase().split(/\s+/);
  const { current } = session.mode;
  if (name === "/autonomy") {
    const autonomy = LEVELS.find((level) => levelName(level) === word);
    if (word === undefined && current)
      session.say(`The autonomy is ${levelName(current.autonomy)}`);
    else if (autonomy === undefined) session.say("usage: /autonomy suggest, confirm or run");
    else session.mode.change({ autonomy });
  } else if (name === "/theme") {
    session.say(chooseTheme(session.plugins.themes, word));
  } else if (name === "/copy") {
    const text = word === "reply" ? session.chat.lastReply : pane?.typing.text;
    if (text !== undefined) void copy(session, text);
    else session.say(word === "reply" ? "There is no reply to copy" : "There is nothing to copy");
  } else if (ONLY_IN_A_TERMINAL.some((other) => name === `/${other}`)) {
    session.say(`${name} works only in the terminal`);
  } else if (word !== undefined && BARE.some((own) => name === `/${own}`)) {
    session.say(`${name} takes no more words`);
  } else if (word !== undefined) return false;
  else if (name === "/help") session.field.type("/");
  else if (name === "/agent") session.mode.toggleAgent();
  else if (name === "/new" || name === "/clear") void page.openNew();
  else if (name === "/sessions" || name === "/resume") page.showsSessions = true;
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
