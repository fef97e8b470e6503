import { commands } from "cas-sdk";

import { capabilities } from "./capabilities";
import { engine } from "./engine";
import { replies } from "./replies";
import { session } from "./session";

export { hook } from "./hooks";
export { advisor, channel, completer, intent, provider, runner } from "./roles";
export { tool } from "./tools";

const probes = { ...replies, ...capabilities, ...engine, ...session };

export const command = commands({
  probe: ({ args: [name = "", ...args], ...rest }) => probes[name]({ ...rest, args }),
  "Two Words": ({ command, text, args, input }) => [command, text, ...args, `${input}`].join("|"),
  juggle: ({ command, text }) => `${command}: ${text}`,
});
