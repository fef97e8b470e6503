// What the user has set for a request.

import type { Request } from "./types";

export type Effort = "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";

type Fields = Record<string, unknown>;

const extra = ({ extras }: Request, name: string) => extras.find(([own]) => own === name)?.[1];

/** Returns how much the model should reason, or `undefined` for the service's default. */
export function effort(request: Request): Effort | undefined {
  return extra(request, "effort") as Effort | undefined;
}

export function temperature(request: Request): number | undefined {
  const given = extra(request, "temperature");
  return given === undefined ? undefined : Number(given);
}

/** Returns a finished body with the user's own `parameters` merged in. Theirs win. */
export function withParameters(request: Request, body: object): Fields {
  return merged(body as Fields, JSON.parse(extra(request, "parameters") ?? "{}") as Fields);
}

function merged(base: Fields, own: Fields): Fields {
  const changes = Object.entries(own).map(([name, value]): [string, unknown] => {
    const old = base[name];
    return [name, isObject(old) && isObject(value) ? merged(old, value) : value];
  });
  return { ...base, ...Object.fromEntries(changes) };
}

function isObject(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
