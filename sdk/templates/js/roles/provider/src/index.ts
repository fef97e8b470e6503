import { PluginError } from "cas-sdk";
import * as http from "cas-sdk/http";
import { defineProvider, emit } from "cas-sdk/provider";

function request(url: string, json?: unknown): http.Response {
  const response = http.request(url, { json });
  if (!response.ok) throw new PluginError(`HTTP ${response.status}: ${response.text()}`);
  return response;
}

export const provider = defineProvider({
  generate({ endpoint }, { model, system, messages }) {
    const turns = messages.map(({ role, parts }) => ({
      role,
      text: parts.flatMap((part) => (part.tag === "text" ? part.val : [])).join("\n"),
    }));
    // The service sends one JSON object on each line, and marks the last one.
    let reply = "";
    for (const line of request(`${endpoint}/chat`, { model, system, turns }).lines()) {
      const { text, done } = JSON.parse(line) as { text: string; done?: boolean };
      emit({ tag: "text", val: text });
      reply += text;
      if (done) return { reason: "end", parts: [{ tag: "text", val: reply }] };
    }
    throw new PluginError("the reply was cut short");
  },
  models: () => [{ id: "small" }],
  describe: (_connection, id) => ({ id }),
  health: ({ endpoint }) => request(`${endpoint}/version`).text(),
});
