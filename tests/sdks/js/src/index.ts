import { commands } from "cas-sdk";

import { capabilities } from "./capabilities";
import { engine } from "./engine";
import { replies } from "./replies";

export { intent, provider, runner } from "./roles";
export { tool } from "./tools";

const probes = { ...replies, ...capabilities, ...engine };

export const command = commands({
  probe: ({ args: [name = "", ...args], ...rest }) => probes[name]({ ...rest, args }),
  "Two Words": ({ command, text, args, input }) => [command, text, ...args, `${input}`].join("|"),
});
