// A server on stdio with 500 tools, of which one is about invoices.

import { createInterface } from "node:readline";

const tools = Array.from({ length: 500 }, (_, number) => ({
  name: `job_${number}`,
  description: number === 431 ? "Refunds an invoice." : `Does the usual job number ${number}.`,
  inputSchema: { type: "object", properties: { id: { type: "string" } } },
}));

const methods = {
  initialize: () => ({
    protocolVersion: "2025-06-18",
    capabilities: { tools: {} },
    serverInfo: { name: "large", version: "1" },
  }),
  "tools/list": () => ({ tools }),
  "tools/call": ({ name }) => ({ content: [{ type: "text", text: `${name} is done` }] }),
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result: methods[method](params) }));
}
