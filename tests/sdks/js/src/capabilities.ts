import { type Extras, type Handler, items, tab } from "cas-sdk";
import * as exec from "cas-sdk/exec";
import * as files from "cas-sdk/files";
import * as fixedCommands from "cas-sdk/fixed-commands";
import * as http from "cas-sdk/http";
import * as jobs from "cas-sdk/jobs";
import * as model from "cas-sdk/model";
import * as project from "cas-sdk/project";
import * as provider from "cas-sdk/provider";
import * as state from "cas-sdk/state";
import * as ui from "cas-sdk/ui";
import * as workspaces from "cas-sdk/workspaces";

import { caught, orNone } from "./caught";

const PAGE = "https://api.test/page";
const FIXED = 'cat - "$NOTE"; printf err >&2; exit 3';
const JOB = 'printf ready; read -r word; printf "got $word"; exit 3';
const PARAMETERS = '{"a": {"c": [3], "d": null}, "e": {"f": 4}}';

const decode = (bytes: Uint8Array) => new TextDecoder().decode(bytes);

const jobStatus = (it: jobs.Status) =>
  [it.output, it.isRunning, orNone(it.exitStatus), it.ports.length].join("|");

/** Makes its own request, since a case cannot set a temperature or parameters. */
function readExtras(extras: Extras): string {
  const request = { model: "", system: "", messages: [], tools: [], maxOutputTokens: null, extras };
  const body = JSON.stringify(provider.withParameters(request, { a: { b: 1, c: [2] }, e: 0 }));
  return `${orNone(provider.effort(request))} ${orNone(provider.temperature(request))} ${body}`;
}

export const capabilities: Record<string, Handler> = {
  tabs: () => workspaces.tabs().map((it) => `${it.title}:${it.kind}:${it.active}`).join(),
  active: () => `${workspaces.active()?.title}`,
  create() {
    const id = workspaces.create("Größe", "list", "- 一");
    workspaces.update(id, `${workspaces.read(id)}\n- 😀`);
  },
  "show-tab": () => tab(workspaces.create("Shown", "document", "new")),
  "update-and-throw"() {
    workspaces.update(workspaces.tabs()[0].id, "changed");
    throw new Error("gave up");
  },
  "missing-tab": () => workspaces.read("none"),
  "missing-tab-caught": () => caught(() => workspaces.read("none")),

  ask() {
    const { text, tokens } = model.ask("héllo", { system: "be brief", maxTokens: 20 });
    return `${text} (${tokens})`;
  },
  "ask-plainly": ({ args }) => model.ask(args.join(" ")).text,
  "over-budget": () => model.ask("word ".repeat(1000)).text,
  extras() {
    const extras = Object.entries({ effort: "high", temperature: "0.5", parameters: PARAMETERS });
    return [extras, []].map(readExtras).join();
  },
  "bad-limit": () => model.ask("x", { maxTokens: -1 }).text,

  set: ({ args: [key, value = ""] }) => state.set(key, value),
  remove: ({ args: [key] }) => state.remove(key),
  get: ({ args }) =>
    `${state.keys().join()} ${args.map((key) => `[${orNone(state.get(key))}]`).join("")}`,
  quota: () => caught(() => state.set("key", "x".repeat(200))),
  "bad-value": () => state.set("key", 1 as never),

  bytes: ({ args: [path] }) => files.read(path).join(),
  read: ({ args: [path] }) => files.readText(path),
  "read-caught": ({ args: [path] }) => caught(() => files.read(path)),
  write() {
    files.write("docs/text", "é");
    files.write("docs/bytes", new Uint8Array([0, 1, 255]).subarray(1));
    return `${files.read("docs/text").join()} ${files.read("docs/bytes").join()}`;
  },
  entries() {
    const [file, folder] = files.entries("docs");
    return `${file.name} ${file.kind} ${file.size + 1}, ${folder.name} ${folder.kind}`;
  },

  search({ args: [pattern] }) {
    const query = { path: "src", glob: "*.txt", pattern, ignoreCase: true, context: 1 };
    const rows = project.search(query).files.flatMap(({ path, lines }) =>
      lines.map((it) => `${path} ${it.number} ${it.text} ${it.isMatch}`),
    );
    return items(rows);
  },
  locate({ args: [path] }) {
    const place = project.locate(path);
    return `${place?.target?.endsWith(path)} ${place?.isFolder}`;
  },
  layout() {
    const { root, top, lent } = project.layout();
    const own = lent.find((it) => it.plugin.startsWith("acme/probe"));
    const greeting = decode(project.read(`${own?.path}/greeting.txt`).content);
    return `${root.endsWith("/project")} ${top === root} ${own?.isPackage} ${greeting}`;
  },
  collect({ args: [path] }) {
    const { root } = project.layout();
    const starts = project.collect(path, { ending: ".md", depth: 1, maxBytes: 3 });
    return starts.map((it) => `${it.path.replace(root, "")} ${decode(it.content)}`).join();
  },

  exec({ args: [program, ...args] }) {
    const { status, stdout, stderr } = exec.run(program, args, { input: "in", directory: "docs" });
    return `${status}|${stdout}|${stderr}`;
  },
  "exec-plainly": () => exec.run("git").stdout,

  fixed() {
    const env = { NOTE: `${fixedCommands.ownFolders().temporary}/note` };
    const ran = fixedCommands.run(FIXED, { input: "in é ", env, files: { note: "note 一" } });
    return `${ran.status}|${ran.stdout}|${ran.stderr}`;
  },
  "fixed-slow": () => orNone(fixedCommands.run("sleep 60", { seconds: 1 }).status),
  "fixed-other": () => fixedCommands.run("make").stdout,
  folders() {
    const { packageFolder, data } = fixedCommands.ownFolders();
    const isLent = project.layout().lent.some((it) => it.path === packageFolder);
    return `${isLent} ${data.startsWith("/")}`;
  },

  job() {
    const job = jobs.start(JOB);
    const ready = jobs.wait(job, { text: "ready" });
    const [sent, ended] = [jobs.send(job, "é\n"), jobs.wait(job)];
    // Either status may have the answer.
    ended.output = sent.output + ended.output;
    return [ready, ended, jobs.read(job)].map(jobStatus).join();
  },
  "job-start": () => `${jobs.start("sleep 600")}`,
  "job-stop"({ args: [number] }) {
    const job = Number(number);
    const [waited, opened] = [jobs.wait(job, { seconds: 0 }), caught(() => jobs.open(job))];
    return [jobStatus(waited), opened, jobStatus(jobs.stop(job))].join();
  },

  progress() {
    ui.progress("starting");
    ui.progress("copying", 2 ** 40, 2 ** 41);
    return "done";
  },
  confirm: () => `${ui.confirm("Sure?")}`,
  choose: () => orNone(ui.choose("Which?", ["red", "grün"])),
  "no-options": () => caught(() => ui.choose("Which?", [])),

  fetch({ args }) {
    const response = http.request(args.join(" "));
    if (response.ok !== (response.status === 200)) throw new Error("`ok` does not fit the status");
    return `${response.status} ${orNone(response.header("x-kind"))} ${response.text()}`;
  },
  "fetch-caught": ({ args: [url] }) => caught(() => http.request(url)),
  json: () => JSON.stringify(http.request(PAGE, { json: { a: 1 }, timeoutMs: 60_000 }).json()),
  upload() {
    const options = { method: "put", headers: { "X-Name": "a" }, body: new Uint8Array(3 << 20) };
    return http.request(PAGE, options).bytes().join();
  },
  lines: () => JSON.stringify([...http.request(PAGE).lines()]),
  chunks: () => [...http.request(PAGE).chunks()].map((chunk) => chunk.join()).join(),
  "bad-header": () => caught(() => http.request(PAGE, { headers: { "a b": "c" } })),
  "read-twice"() {
    const response = http.request(PAGE);
    return response.text() + response.text();
  },
  "close-many"() {
    for (let count = 0; count < 400; count++) http.request(PAGE).close();
    using last = http.request(PAGE);
    return `${last.status}`;
  },
  "abandon-many": () => `${Array.from({ length: 200 }, () => http.request(PAGE).status).length}`,
};
