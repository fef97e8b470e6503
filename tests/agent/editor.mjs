// An editor made of the official client library. It takes the steps in its last argument, and
// prints a line of JSON for all that it is told.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";

const [packages, binary, steps] = process.argv.slice(2);
const acp = await import(createRequire(`${packages}/`).resolve("@agentclientprotocol/sdk"));
const cas = spawn(binary, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
const stream = acp.ndJsonStream(Writable.toWeb(cas.stdin), Readable.toWeb(cas.stdout));
const print = (event, fields) => console.log(JSON.stringify({ event, ...fields }));
let [agent, sessionId, answers] = [];

await acp
  .client({ name: "test" })
  .onNotification("session/update", ({ params: { update } }) => {
    print(update.sessionUpdate, update);
    if (JSON.stringify(update.content ?? "").includes("CANCEL NOW")) {
      agent.notify("session/cancel", { sessionId });
    }
  })
  .onRequest("session/request_permission", ({ params }) => {
    print("permission", params);
    const kind = answers.shift();
    const { optionId } = params.options.find((option) => option.kind === kind);
    return { outcome: { outcome: "selected", optionId } };
  })
  .connectWith(stream, async (it) => {
    agent = it;
    await agent.request("initialize", { protocolVersion: 1, clientCapabilities: {} });
    for (const [method, params, given] of JSON.parse(steps)) {
      answers = given;
      const all = { cwd: process.cwd(), mcpServers: [], sessionId, ...params };
      const result = await agent.request(method, all).catch(({ message }) => ({ message }));
      sessionId = result.sessionId ?? all.sessionId;
      print(method, result);
    }
  });
cas.stdin.end();
[process.exitCode] = await once(cas, "exit");
