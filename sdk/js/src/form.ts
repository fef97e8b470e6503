/** Asks the user for several values. Every command, tool and hook may. */

import * as host from "cas:screen/form@0.1.0";

import { imported } from "./internal/boundary";
import { list, text } from "./internal/lower";

export type Field =
  | { type: "text"; label: string; default?: string }
  | { type: "yes-or-no"; label: string }
  | { type: "choice"; label: string; options: readonly string[] };

/** A text field gives its text, a yes-or-no field a boolean, and a choice the chosen option. */
export type Values<Fields> = {
  -readonly [Name in keyof Fields]: Fields[Name] extends { options: readonly (infer Option)[] }
    ? Option
    : Fields[Name] extends { type: "yes-or-no" }
      ? boolean
      : string;
};

/**
 * Asks for 1 to 20 fields in their order. Returns the values under the same names, or `undefined`
 * if the user declines. With nobody there to ask, it fails with the code `unattended`.
 */
export function fill<const Fields extends Record<string, Field>>(
  title: string,
  fields: Fields,
): Values<Fields> | undefined {
  const named = Object.entries<Field>(fields);
  const lowered = named.map(([, it]) => ({ label: text(it.label, "`label`"), input: input(it) }));
  const values = imported(() => host.fill(text(title, "a title"), lowered));
  if (!values) return undefined;
  const answers = named.map(([name, field], at) => {
    const { val } = values[at];
    return [name, field.type === "choice" ? field.options[Number(val)] : val];
  });
  return Object.fromEntries(answers) as Values<Fields>;
}

function input(field: Field): { tag: string; val?: unknown } {
  switch (field.type) {
    case "text":
      return { tag: "text", val: text(field.default ?? "", "`default`") };
    case "yes-or-no":
      return { tag: "yes-or-no" };
    case "choice":
      return { tag: "choice", val: list(field.options, "`options`", text) };
    default:
      throw new TypeError("a field's `type` must be one of text, yes-or-no, choice");
  }
}
