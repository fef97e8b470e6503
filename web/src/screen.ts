// Drawing and display helpers. State lives outside the components, so call `redraw` after a change.

let draw: () => void = () => undefined;
let isDue = false;

export function drawWith(drawing: () => void): void {
  draw = drawing;
  draw();
}

export function redraw(): void {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    draw();
  });
}

/** Shows a symbol for each character that could hide or reorder text which is to be approved. */
export function visible(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (found) => {
    const code = found.charCodeAt(0);
    if (found === "\n" || found === "\t") return found;
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : "\ufffd";
  });
}

/** Matches, as a group, one character that has no shape of its own. A tab is not one of them. */
export const INVISIBLE = /((?!\t)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u;

export function codePointName(code: number): string {
  return `U+${code.toString(16).toUpperCase().padStart(4, "0")}`;
}

export function when(seconds: bigint): string {
  const date = new Date(Number(seconds) * 1000);
  return date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}
