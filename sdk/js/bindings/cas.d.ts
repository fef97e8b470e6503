// The host's interfaces as the engine presents them. An absent option is `null`, and a function
// that fails throws an `Error` whose `payload` is the WIT error.

declare module "cas:channel/inbox@0.1.0" {
  export function connected(): void;
  export function deliver(message: {
    id: string;
    sender: string;
    chat: string;
    isGroup: boolean;
    text: string | null;
    extras: [string, string][];
  }): void;
}

declare module "cas:conversation/conversation@0.1.0" {
  export function messages(
    most: number,
  ): { role: "user" | "assistant" | "call" | "other"; text: string }[];
  export function usage(): {
    input: bigint;
    cached: bigint;
    output: bigint;
    context: number;
    window: number | null;
  };
}

declare module "cas:exec/exec@0.1.0" {
  export function run(job: {
    program: string;
    args: string[];
    input: string | null;
    directory: string | null;
    extras: [string, string][];
  }): { status: number; stdout: string; stderr: string };
}

declare module "cas:files/files@0.1.0" {
  export function read(path: string): Uint8Array;
  export function entries(path: string): { name: string; kind: string; size: bigint }[];
  export function write(path: string, content: Uint8Array): void;
}

declare module "cas:model/model@0.1.0" {
  export function ask(question: {
    prompt: string;
    system: string | null;
    maxTokens: number | null;
    extras: [string, string][];
  }): { text: string; tokens: number };
}

declare module "cas:plugin/contents@0.1.0" {
  export function paths(): string[];
  export function read(path: string): Uint8Array;
}

declare module "cas:plugin/settings@0.1.0" {
  export function all(): string;
}

declare module "cas:process/process@0.1.0" {
  export function start(program: string, args: string[]): boolean;
  export function write(program: string, bytes: Uint8Array): void;
  export function read(program: string, millis: number): Uint8Array;
  export function stop(program: string): void;
}

declare module "cas:project/fixed-commands@0.2.0" {
  export function ownFolders(): { packageFolder: string | null; data: string; temporary: string };
  export function run(job: {
    command: string;
    input: string;
    env: [string, string][];
    files: [string, string][];
    seconds: number | null;
  }): { stdout: string; stderr: string; status: number | null };
}

declare module "cas:project/jobs@0.2.0" {
  export interface Status {
    output: string;
    isRunning: boolean;
    exitStatus: number | null;
    ports: { inside: number; outside: number | null }[];
  }
  export function start(command: string, network: boolean, secrets: boolean): number;
  export function read(id: number): Status;
  export function wait(id: number, text: string | null, seconds: number | null): Status;
  export function send(id: number, input: string): Status;
  export function stop(id: number): Status;
  export function open(id: number): Status;
}

declare module "cas:project/project@0.2.0" {
  export function read(path: string): { content: Uint8Array; tag: string };
  export function locate(path: string): { target: string | null; isFolder: boolean } | null;
  export function layout(): {
    root: string;
    top: string;
    lent: { path: string; plugin: string; isPackage: boolean }[];
  };
  export function collect(
    path: string,
    ending: string,
    depth: number,
    bytes: number,
  ): { path: string; content: Uint8Array }[];
  export function shown(path: string, start: bigint, end: bigint): void;
  export function recall(path: string, tag: string): Uint8Array | null;
  export function write(path: string, content: string): string;
  export function edit(
    path: string,
    tag: string,
    splices: { start: bigint; end: bigint; bytes: Uint8Array }[],
  ): string;
  export function search(query: {
    path: string;
    glob: string | null;
    pattern: string | null;
    ignoreCase: boolean;
    context: number;
  }): {
    files: { path: string; lines: { number: bigint; text: string; isMatch: boolean }[] }[];
    isComplete: boolean;
    skipped: {
      reason: "binary" | "ignored" | "secret" | "special" | "unreadable";
      paths: string[];
      more: bigint;
    }[];
  };
}

declare module "cas:project/shell@0.2.0" {
  export function run(job: {
    command: string;
    network: boolean;
    secrets: boolean;
    seconds: number | null;
  }): { output: string; status: number | null };
}

declare module "cas:provider/events@0.1.0" {
  export function emit(events: { tag: string; val?: unknown }[]): void;
}

declare module "cas:screen/form@0.1.0" {
  export function fill(
    title: string,
    fields: { label: string; input: { tag: string; val?: unknown } }[],
  ): { tag: string; val: string | boolean | number }[] | null;
}

declare module "cas:screen/notifications@0.1.0" {
  export function notify(text: string): void;
}

declare module "cas:screen/screen@0.1.0" {
  export function setStatus(id: string, text: string, tone: string): void;
  export function setPane(id: string, title: string, parts: { tag: string; val: unknown }[]): void;
  export function removePane(id: string): void;
}

declare module "cas:state/state@0.1.0" {
  export function get(key: string): string | null;
  export function set(key: string, value: string): void;
  export function remove(key: string): void;
  export function keys(): string[];
}

declare module "cas:subagent/handoff@0.1.0" {
  export function handOver(task: {
    prompt: string;
    subagent: string | null;
    system: string | null;
    model: string | null;
    tools: string[] | null;
    without: string[];
    maxRounds: number | null;
    maxTokens: bigint | null;
  }): void;
}

declare module "cas:subagent/subagent@0.1.0" {
  export function run(job: {
    prompt: string;
    system: string | null;
    tools: string[];
    maxTokens: bigint | null;
  }): { text: string; tokens: bigint };
}

declare module "cas:time/timers@0.1.0" {
  export function set(name: string, millis: bigint): void;
  export function cancel(name: string): void;
}

declare module "cas:time/zone@0.1.0" {
  export function utcOffset(seconds: bigint): number;
}

declare module "cas:ui/ui@0.1.0" {
  export function progress(label: string, done: bigint, total: bigint): void;
  export function confirm(question: string): boolean;
  export function choose(question: string, options: string[]): number | null;
}

declare module "cas:websocket/websocket@0.1.0" {
  export type Message = { tag: "text"; val: string } | { tag: "binary"; val: Uint8Array };
  export function open(url: string): void;
  export function send(message: Message): void;
  export function receive(millis: number): Message | null;
}

declare module "cas:workspaces/history@0.1.0" {
  export function recent(
    days: number,
  ): { tab: string; daysAgo: number; author: string; note: string }[];
}

declare module "cas:workspaces/workspaces@0.1.0" {
  export function tabs(): { id: string; title: string; kind: string; active: boolean }[];
  export function read(id: string): string;
  export function create(title: string, kind: string, content: string): string;
  export function update(id: string, content: string): void;
}
