import { defineHooks } from "cas-sdk/hook";
import * as settings from "cas-sdk/settings";

export const hook = defineHooks({
  "tool-call"(call) {
    const { word } = settings.all<{ word: string }>();
    const words = String(call.arguments.command).split(/[\s;&|()]+/);
    if (words.includes(word)) return { deny: `commands with ${word} are not allowed` };
  },
});
