import { defineHooks, type Hook } from "cas-sdk/hook";
import * as screen from "cas-sdk/screen";
import * as state from "cas-sdk/state";

import { orNone } from "./caught";

export const hook = defineHooks({
  "tool-call"({ tool, arguments: { verdict } }) {
    if (verdict === "deny") return { deny: "not this one" };
    if (verdict === "replace") return { arguments: { was: tool } };
    if (verdict === "rewrite") return { arguments: { changed: "😀".slice(0, 1) } };
    if (verdict === "stop") return { stop: "not a step further" };
    if (verdict === "approve") return { would_approve: true };
    if (verdict === "throw") throw new Error("the hook gave up");
    if (verdict === "words") return "no" as never;
  },
  "tool-result"({ result }) {
    if (result.includes("stop-after")) return { stop: "that was the last" };
  },
  compact: ({ manual, instructions }) => ({
    summary: "Short.",
    notice: `compact: ${manual} ${instructions}`,
  }),
  reply({ text, usage }) {
    if (!usage || !text.includes("price me")) return;
    screen.setStatus("cost", `cost: ${usage.usd ?? "none"}, ${usage.session_usd?.toFixed(2)}`);
  },
  "model-change": ({ provider }) => screen.setStatus("model", `provider: ${orNone(provider)}`),
  "job-end": ({ name, status }) => screen.setStatus("job", `${name} ended with ${status}`),
  request({ messages }) {
    const part = messages.at(-1)?.parts[0];
    if (part?.type !== "text" || !part.text.includes("swap me")) return;
    part.text = "[echo] swapped";
    return { messages };
  },
  timer({ name }) {
    screen.setStatus("timer", `${name} has fired`);
  },
  "agent-start"({ task, tools, system }) {
    if (!task.includes("[tools]")) return;
    const own = ["echo", "rewrite", "sh"].filter((it) => tools.includes(it));
    return { notice: `tools: ${own.join()}; ${system.includes("be a scout")}` };
  },
  "subagent-start": ({ name }) => state.set("began", name),
  "subagent-end"({ name, outcome }) {
    screen.setStatus("subagent", `${state.get("began")} began, ${name} ${outcome}`);
  },
  discover: () => ({
    offers: [
      {
        kind: "trick",
        name: "juggle",
        description: "Keeps é in the air",
        source: "probe",
        command: true,
        aliases: ["toss"],
        arguments: "THINGS",
      },
    ],
  }),
  import({ pick, entry, in_place }) {
    if (entry) {
      const { name } = entry as { name: string };
      const manifest = { version: "1.0.0", description: "é", capabilities: { lend: ["$PACKAGE"] } };
      const recipe = { name, manifest, include: [], added: { "a.md": "é" }, notes: [] };
      return { import: { package: recipe } };
    }
    if (pick === "hop" && in_place) {
      return { import: { elsewhere: { path: ".", entry: { name: "hopped" } } } };
    }
    if (pick === "market") {
      return { import: { plugins: [{ name: "hop", version: "1.0.0", description: "Hops" }] } };
    }
  },
});

// @ts-expect-error The types know that this event cannot be denied.
export const overreaching: Hook<"turn-end"> = () => ({ notice: "done", deny: "too late" });
