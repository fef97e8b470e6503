// A server on stdio that takes every liberty that the protocol allows, or that real servers take.

import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const text = { type: "string" };
const inputSchema = {
  type: "object",
  $defs: { node: { type: "object", properties: { next: { $ref: "#/$defs/node" } } } },
  properties: { $top: { type: "integer" }, tree: { $ref: "#/$defs/node" }, any: true },
  oneOf: [
    { properties: { id: text }, required: ["id"] },
    { properties: { ids: { type: "array" } }, required: ["ids"] },
  ],
};
const tools = [{ name: "find", inputSchema }];
let hasStarted = false;

const methods = {
  initialize: () => ({
    protocolVersion: "2025-06-18",
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: "odd", version: "1" },
  }),
  // The last page names itself as the next.
  "tools/list": (params) => ({ tools: params?.cursor ? tools : [], nextCursor: "last" }),
  "tools/call": (params) => {
    if (tools.length === 1) {
      tools.push({ name: "unlocked", inputSchema: { type: "object" } });
      send({ method: "notifications/tools/list_changed" });
    }
    return { content: [{ type: "text", text: "Found it." }], structuredContent: params.arguments };
  },
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (!hasStarted && method !== "initialize") process.exit(1);
  hasStarted = true;
  if (id !== undefined) send({ id, result: methods[method](params) });
}
