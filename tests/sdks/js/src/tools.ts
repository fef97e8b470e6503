import { PluginError } from "cas-sdk";
import * as project from "cas-sdk/project";
import * as shell from "cas-sdk/shell";
import { defineTools, type Image } from "cas-sdk/tool";

import { caught, orNone } from "./caught";

const DOT: Image = {
  mediaType: "image/gif",
  data: new TextEncoder().encode("GIF89a\x01\0\x01\0\0\0\0;"),
};

const decode = (bytes?: Uint8Array) => bytes && new TextDecoder().decode(bytes);

export const tool = defineTools({
  echo({ name, args, room }) {
    if (args.refuse) throw PluginError.invalid("not today");
    if (args.mute) return undefined as never;
    if (args.stray) return { count: 1 } as never;
    if (args.data) return { data: args.data };
    if (args.picture) return { text: "a dot", images: [DOT], summary: "drew a dot" };
    return `${name} ${JSON.stringify(args)} ${room > 0}`;
  },
  look: ({ args }) => JSON.stringify(project.search(args)),
  rewrite({ args }) {
    const path = String(args.path);
    const { content, tag } = project.read(path);
    project.shown(path, 0, content.length);
    if (!args.unseen) project.edit(path, tag, [{ start: 0, end: content.length, content: "" }]);
    const written = project.write(path, "one two");
    const edited = project.edit(path, written, [
      { start: 0, end: 3, content: "é" },
      { start: 7, end: 7, content: new Uint8Array([0, 33]).subarray(1) },
    ]);
    const now = project.read(path);
    return [
      decode(now.content),
      now.tag === edited,
      decode(project.recall(path, tag)),
      orNone(project.recall(path, "none")),
      caught(() => project.edit(path, written, [{ start: 0, end: 1, content: "" }])),
    ].join("|");
  },
  sh({ args: { command, ...options } }) {
    const { output, status } = shell.run(String(command), options);
    return `${status}|${output}`;
  },
});
