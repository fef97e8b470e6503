/** Values of any type as one text for people. It never throws. */
export function format(values: readonly unknown[]): string {
  return values.map(show).join(" ");
}

function show(value: unknown): string {
  try {
    if (value instanceof Error) return `${String(value)}\n${value.stack ?? ""}`.trimEnd();
    const plain = typeof value !== "object" || value instanceof RegExp;
    return plain ? String(value) : JSON.stringify(value, beyondJson);
  } catch {
    return "[circular or unprintable object]";
  }
}

function beyondJson(_key: string, value: unknown): unknown {
  if (typeof value === "bigint" || value instanceof Error) return String(value);
  return value instanceof Map || value instanceof Set ? [...value] : value;
}
