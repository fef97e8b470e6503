import { type Handler, task } from "cas-sdk";
import { connected, deliver } from "cas-sdk/channel";
import * as contents from "cas-sdk/contents";
import * as conversation from "cas-sdk/conversation";
import * as form from "cas-sdk/form";
import { handOver } from "cas-sdk/handoff";
import * as history from "cas-sdk/history";
import * as notifications from "cas-sdk/notifications";
import * as process from "cas-sdk/process";
import * as screen from "cas-sdk/screen";
import * as settings from "cas-sdk/settings";
import * as subagent from "cas-sdk/subagent";
import * as timers from "cas-sdk/timers";
import * as websocket from "cas-sdk/websocket";
import * as zone from "cas-sdk/zone";

import { caught } from "./caught";

/** Probes of the capabilities that reach into the session and the screen. */
export const session: Record<string, Handler> = {
  settings: () => settings.all<{ word: string }>().word,
  contents: () =>
    `${contents.paths().includes("greeting.txt")} ${contents.readText("greeting.txt")}`,
  "no-content": () => caught(() => contents.read("none")),
  zone: () => `${Math.abs(zone.utcOffset(new Date(-1500))) < 86_400}`,
  history: () => history.recent(1).map((it) => `${it.author} ${it.daysAgo}`).join(),

  timers() {
    timers.set("dropped", 60_000);
    timers.set("kept", 60_000);
    timers.cancel("dropped");
  },
  status() {
    screen.setStatus("gone", "old");
    screen.removeStatus("gone");
    screen.setStatus("mood", "all is well", "good");
  },
  "bad-tone": () => screen.setStatus("mood", "loud", "shrill" as never),
  pane() {
    screen.setPane("gone", "Old", []);
    screen.removePane("gone");
    screen.setPane("all", "Every widget", [
      "Some Markdown",
      { items: ["plain", { text: "finished", mark: "done" }] },
      { table: { columns: ["N"], rows: [[1]] } },
      { diff: "@@ -1 +1 @@\n-a\n+b\n" },
      { progress: { label: "copying", done: 1, total: 2 } },
      { buttons: [{ label: "Go", command: "probe settings" }] },
    ]);
  },
  notify: () => notifications.notify("look here"),
  form() {
    const values = form.fill("Order", {
      name: { type: "text", label: "Name" },
      hot: { type: "yes-or-no", label: "Hot?" },
      size: { type: "choice", label: "Size", options: ["small", "large"] },
    });
    return JSON.stringify(values satisfies { hot: boolean; size: "small" | "large" } | undefined);
  },

  conversation() {
    const reply = conversation.messages(10).find((it) => it.role === "assistant");
    return `${reply?.text} ${conversation.usage().output + 1}`;
  },
  subagent() {
    const { text, tokens } = subagent.run("[echo] dig", { system: "be brief", maxTokens: 90_000 });
    return `${text.includes("[echo] dig")} ${tokens + 1}`;
  },
  task: () => task("[echo] carry on"),
  "hand-over": () => handOver("[echo] [tools] go on"),
  delegate({ args: [tokens] }) {
    handOver("[echo] [tools] dig", {
      subagent: "scout",
      system: "be a scout",
      model: "sm*",
      tools: ["echo", "rewr*", "sh"],
      without: ["rewrite"],
      maxRounds: 2,
      maxTokens: Number(tokens),
    });
  },
  process() {
    const started = [process.start("cat"), process.start("cat", ["-u"])];
    process.write("cat", "é");
    const echoed = new TextDecoder().decode(process.read("cat", 60_000));
    process.stop("cat");
    return `${started.join()} ${echoed} ${caught(() => process.write("cat", "late"))}`;
  },
  inbox: () => [connected, () => deliver({ id: "1", sender: "a", chat: "b" })].map(caught).join(),
  websocket: () =>
    [
      () => websocket.open("no address"),
      () => websocket.send("text"),
      () => websocket.send(Uint8Array.of(1)),
      () => websocket.receive(1),
    ]
      .map(caught)
      .join(),
};
