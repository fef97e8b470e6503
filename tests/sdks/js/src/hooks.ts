import { defineHooks, type Hook } from "cas-sdk/hook";
import * as screen from "cas-sdk/screen";

export const hook = defineHooks({
  "tool-call"({ tool, arguments: { verdict } }) {
    if (verdict === "deny") return { deny: "not this one" };
    if (verdict === "replace") return { arguments: { was: tool } };
    if (verdict === "rewrite") return { arguments: { changed: "😀".slice(0, 1) } };
    if (verdict === "throw") throw new Error("the hook gave up");
    if (verdict === "words") return "no" as never;
  },
  request({ messages }) {
    const part = messages.at(-1)?.parts[0];
    if (part?.type !== "text" || !part.text.includes("swap me")) return;
    part.text = "[echo] swapped";
    return { messages };
  },
  timer({ name }) {
    screen.setStatus("timer", `${name} has fired`);
  },
});

// @ts-expect-error The types know that this event cannot be denied.
export const overreaching: Hook<"turn-end"> = () => ({ notice: "done", deny: "too late" });
