// Suggests how a command's arguments, or a mention that starts with `@`, may go on.

import type { CommandInfo } from "../generated/cas_pb";
import { workbench } from "./backend";
import { pluginLabel } from "./plugins";
import type { Session } from "./session";
import { SYSTEM_THEME } from "./theme";

/** One line of the menu above the message field. */
export interface Suggestion {
  label: string;
  /** A command's arguments, or the plugin that makes the suggestion. */
  detail: string;
  summary: string;
  /** The field's whole text once the suggestion is taken. */
  result: string;
}

/** The end of the field's text, which a suggestion would replace. */
export interface Unfinished {
  /** The command whose arguments these are. A mention has none. */
  command?: string;
  typed: string;
  /** The text that stays. */
  before: string;
}

export function unfinishedIn(
  session: Session,
  commands: CommandInfo[],
  text: string,
): Unfinished | undefined {
  const [, before = "", word = "", typed = ""] = /^(\/(\S+) +)(.*)$/.exec(text) ?? [];
  const command = word.toLowerCase();
  const completes = commands.some((it) => it.completes && it.name.toLowerCase() === command);
  if (completes || (command === "theme" && session.plugins.themes.length > 0)) {
    return { command, typed, before };
  }
  const at = text.lastIndexOf("@");
  const isMention = at >= 0 && !/\S/.test(text.charAt(at - 1)) && !/\s/.test(text.slice(at));
  if (!isMention || !session.plugins.extensions?.completesMentions) return undefined;
  return { typed: text.slice(at + 1), before: text.slice(0, at) };
}

export async function suggest(
  session: Session,
  { command, typed, before }: Unfinished,
  signal: AbortSignal,
): Promise<Suggestion[]> {
  const { context, plugins } = session;
  const { completions } =
    command === "theme"
      ? {
          completions: [{ plugin: "", name: SYSTEM_THEME }, ...plugins.themes]
            .filter(({ name }) => name.toLowerCase().startsWith(typed.toLowerCase()))
            .map(({ plugin, name }) => ({ plugin, text: name, description: "" })),
        }
      : await workbench.complete({ context, command, typed }, { signal });
  return completions.map(({ plugin, text, description }) => ({
    label: text,
    detail: pluginLabel(plugin),
    summary: description,
    result: before + text + (command === undefined ? " " : ""),
  }));
}
