import { defineIntent } from "cas-sdk/intent";

export const intent = defineIntent({
  propose(message) {
    const title = /^jot (.+)/i.exec(message)?.[1];
    return title ? [{ action: "create", outline: { kind: "document", title } }] : [];
  },
});
