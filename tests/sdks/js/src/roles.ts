import { PluginError } from "cas-sdk";
import { defineAdvisor } from "cas-sdk/advisor";
import { connected, defineChannel, deliver } from "cas-sdk/channel";
import { defineCompleter } from "cas-sdk/completer";
import * as http from "cas-sdk/http";
import { defineIntent } from "cas-sdk/intent";
import { defineProvider, effort, emit, type Finish, waitToRetry } from "cas-sdk/provider";
import { defineRunner } from "cas-sdk/runner";

export const intent = defineIntent({
  propose(message) {
    const [verb, title] = message.split(" ");
    if (verb === "stumble") throw new Error("no proposal");
    if (verb === "launch") return [{ action: "run" }];
    if (verb === "jot") return [{ action: "create", outline: { kind: "document", title } }];
    return verb === "bin" ? [{ action: "close", target: { required: [title] } }] : [];
  },
  nameTab: (kind, request) => ({ kind, title: `About ${request}` }),
});

export const runner = defineRunner({
  recognise: ({ content }) =>
    content.startsWith("BEGIN") ? { name: "awk", extension: "awk" } : undefined,
  plan({ content }) {
    if (content.includes("system")) throw PluginError.invalid("no subprocesses");
    const [file, env, support] = ["main.awk", { LC_ALL: "C" }, { "data.txt": "1" }];
    return { language: "awk", file, programs: ["awk"], args: ["-f", file], env, support };
  },
});

const USAGE = { input: 3, output: 4 };

function answer(text: string): Finish {
  emit({ tag: "text", val: text });
  return { reason: "end", usage: USAGE, parts: [{ tag: "text", val: text }] };
}

/** Echoes the request, so that the cases see what `model.ask` has sent. */
export const provider = defineProvider({
  generate({ endpoint }, request) {
    const { system, messages, maxOutputTokens } = request;
    const prompt = messages.at(-1)?.parts.find((part) => part.tag === "text")?.val ?? "";
    const texts = messages.at(-1)?.parts.flatMap((part) => (part.tag === "text" ? part.val : []));
    const whole = texts?.join("\n") ?? "";
    if (whole.includes("[echo]")) return answer(whole);
    if (prompt === "effort?") return answer(effort(request) ?? "none");
    if (prompt === "crash") throw new Error("the provider gave up");
    waitToRetry("busy", 1);
    emit(
      { tag: "text", val: "hmm" },
      { tag: "text-was-reasoning" },
      { tag: "reasoning", val: "hmm" },
      { tag: "progress", val: { status: "loading", done: 1, total: 2 } },
      { tag: "extension", val: { name: "unknown", data: "{}" } },
    );
    const echo = [`${system}|${prompt}|${maxOutputTokens}`];
    let reply = "";
    for (const line of prompt === "héllo" ? echo : http.request(`${endpoint}/chat`).lines()) {
      emit({ tag: "text", val: line });
      reply += line;
    }
    return {
      reason: "end",
      usage: USAGE,
      parts: [
        { tag: "reasoning", val: { text: "hmm" } },
        { tag: "text", val: reply },
      ],
    };
  },
  models: () => [{ id: "test", context: 8192, abilities: ["tools"] }],
  describe: (_, id) => ({ id }),
  health: () => "fine",
});

export const advisor = defineAdvisor(({ action, message }) =>
  message.includes("advise me") ? `a note on ${action}` : undefined,
);

export const completer = defineCompleter(({ command, typed }) =>
  command ? [`${command}:${typed}`, { text: "second", description: "More" }] : [`@${typed}s`],
);

/** No case can start a channel, so this shows only that it fits its types and its world. */
export const channel = defineChannel({
  listen({ appId }) {
    connected();
    deliver({ id: "1", sender: appId, chat: "chat", text: "hello" });
  },
  send({ endpoint }, { chat, text }) {
    http.request(`${endpoint}/${chat}`, { body: text }).close();
  },
});
