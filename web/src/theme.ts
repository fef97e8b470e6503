// Gives the page the colours of a plugin's theme. The browser remembers which one was chosen.

import type { Theme } from "../generated/cas_pb";

const CHOSEN = "cas-theme";
/** The name of the page's own colours, which follow the system's light or dark setting. */
export const SYSTEM_THEME = "system";

function hex(colour: number): string {
  return `#${colour.toString(16).padStart(6, "0")}`;
}

function isDark(colour: number): boolean {
  const [red, green, blue] = [colour >> 16, (colour >> 8) & 0xff, colour & 0xff];
  return 0.299 * red + 0.587 * green + 0.114 * blue < 128;
}

/** Returns a value for each colour of styles/base.css. */
function properties(theme: Theme): Record<string, string> {
  const tint = (colour: number, percent: number): string =>
    `color-mix(in srgb, ${hex(colour)} ${percent}%, ${hex(theme.background)})`;
  return {
    "color-scheme": isDark(theme.background) ? "dark" : "light",
    "--ground": tint(theme.text, 4),
    "--paper": hex(theme.background),
    "--well": tint(theme.text, 9),
    "--raised": tint(theme.text, 18),
    "--rule": tint(theme.text, 20),
    "--ink": hex(theme.text),
    "--muted": hex(theme.muted),
    "--accent": hex(theme.accent),
    "--on-accent": hex(theme.background),
    "--tint": tint(theme.accent, 16),
    "--green": hex(theme.green),
    "--green-tint": tint(theme.green, 18),
    "--red": hex(theme.red),
    "--red-tint": tint(theme.red, 18),
    "--amber": hex(theme.yellow),
    "--amber-tint": tint(theme.yellow, 16),
    "--violet": hex(theme.purple),
  };
}

/** Shows the chosen theme if it is one of these, and otherwise the page's own colours. */
export function showChosenTheme(themes: Theme[]): void {
  const theme = themes.find(({ name }) => name === localStorage.getItem(CHOSEN));
  // The content security policy refuses a style attribute, but allows setting each property.
  const { style } = document.documentElement;
  Array.from(style).forEach((name) => style.removeProperty(name));
  if (!theme) return;
  Object.entries(properties(theme)).forEach(([name, value]) => style.setProperty(name, value));
}

/** Carries out `/theme`, and returns what to tell the user. */
export function chooseTheme(themes: Theme[], wanted: string | undefined): string {
  const names = [SYSTEM_THEME, ...themes.map(({ name }) => name)];
  const name = names.find((name) => name.toLowerCase() === wanted);
  if (name === undefined) {
    if (themes.length === 0) return "No plugin adds a theme. The colours follow the system.";
    return `usage: /theme NAME, where NAME is one of: ${names.join(", ")}`;
  }
  try {
    if (name === SYSTEM_THEME) localStorage.removeItem(CHOSEN);
    else localStorage.setItem(CHOSEN, name);
  } catch {
    return "The browser has no room to save the theme.";
  }
  showChosenTheme(themes);
  return `The theme is ${name}`;
}
