import * as project from "cas-sdk/project";
import { defineTools } from "cas-sdk/tool";

export const tool = defineTools({
  "my-plugin"({ args }) {
    const text = new TextDecoder().decode(project.read(String(args.path)).content);
    const words = text.match(/\S+/g)?.length ?? 0;
    return { text: `${words} words`, data: { words } };
  },
});
