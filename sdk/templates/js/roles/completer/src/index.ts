import { commands, PluginError } from "cas-sdk";
import { defineCompleter } from "cas-sdk/completer";

const COLOURS = new Map([
  ["black", "#000000"],
  ["blue", "#0000ff"],
  ["red", "#ff0000"],
]);

export const completer = defineCompleter(({ typed }) =>
  [...COLOURS.keys()].filter((name) => name.startsWith(typed)),
);

export const command = commands({
  "my-plugin"({ text }) {
    const code = COLOURS.get(text);
    if (!code) throw PluginError.invalid(`choose one of ${[...COLOURS.keys()].join(", ")}`);
    return `${text} is ${code}`;
  },
});
