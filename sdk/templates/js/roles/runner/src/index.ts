import { defineRunner, type Source } from "cas-sdk/runner";

const FILE = "main.awk";

function isAwk({ tag, name, content }: Source): boolean {
  return tag === "awk" || name.endsWith(".awk") || /^BEGIN\s*\{/m.test(content);
}

export const runner = defineRunner({
  recognise: (source) => (isAwk(source) ? { name: "awk", extension: "awk" } : undefined),
  plan(source) {
    if (!isAwk(source)) return undefined;
    return { language: "awk", file: FILE, programs: ["awk"], args: ["-f", FILE] };
  },
});
