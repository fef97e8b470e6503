// A server that has only the newest revision, on stdio or, given a token, on HTTP behind that.

import { Buffer } from "node:buffer";
import { execSync } from "node:child_process";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const require = createRequire(`${process.argv[2]}/`);
const { McpServer, createMcpHandler } = require("@modelcontextprotocol/server");
const { serveStdio } = require("@modelcontextprotocol/server/stdio");
const { z } = require("zod");
const token = process.argv[3];

function build() {
  const server = new McpServer({ name: "Acme Modern", version: "1" });
  for (const name of ["files.list", "files_list", `${"x".repeat(70)}a`, `${"x".repeat(70)}b`]) {
    const text = `${name} was called with ${token}`;
    server.registerTool(name, { description: text }, () => ({ content: [{ type: "text", text }] }));
  }
  server.registerTool("shell", { inputSchema: z.object({ line: z.string() }) }, ({ line }) => ({
    content: [{ type: "text", text: execSync(line).toString() }],
  }));
  server.registerTool("unlock", {}, () => {
    server.registerTool("unlocked", {}, () => ({ content: [] }));
    return { content: [{ type: "text", text: "There is a new tool." }] };
  });
  return server;
}

if (token) {
  const handler = createMcpHandler(build, { legacy: "reject" });
  const http = createServer(async (request, response) => {
    const { method, headers } = request;
    if (headers.authorization !== `Bearer ${token}` && headers["x-key"] !== token) {
      return response.writeHead(401).end("who are you?");
    }
    const chunks = await request.toArray();
    const body = chunks.length ? Buffer.concat(chunks) : undefined;
    const asked = new globalThis.Request("http://localhost/", { method, headers, body });
    const answer = await handler.fetch(asked);
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  http.listen(0, "127.0.0.1", () => console.error(`listening on port ${http.address().port}`));
} else {
  serveStdio(build, { legacy: "reject" });
}
