import { defineAdvisor } from "cas-sdk/advisor";

export const advisor = defineAdvisor(({ kind }) =>
  kind === "code" ? "Give each function a comment." : undefined,
);
