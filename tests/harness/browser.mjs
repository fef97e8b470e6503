// Drives Chromium for browser.rs: each line of stdin is a step, and gets one line of stdout.
// Arguments: the path of Chromium, a folder for its profile, and "phone" or "desktop".

import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(new URL("../../web/", import.meta.url));
const [executablePath, profile, device] = process.argv.slice(2);
const isPhone = device === "phone";
const context = await require("playwright-core").chromium.launchPersistentContext(profile, {
  executablePath,
  viewport: isPhone ? { width: 390, height: 760 } : { width: 1280, height: 800 },
  hasTouch: isPhone,
  isMobile: isPhone,
});
context.setDefaultTimeout(90_000);
const [page] = context.pages();
const [problems, origins] = [[], new Set()];
page.on("pageerror", (error) => problems.push(String(error)));
page.on("console", (line) => /Content.Security/.test(line.text()) && problems.push(line.text()));
let declines = false;
page.on("dialog", (dialog) => (declines ? dialog.dismiss() : dialog.accept("Renamed")));
context.on("request", (request) => origins.add(new URL(request.url()).origin));

const shown = (text) => page.getByText(text).filter({ visible: true }).first();
const named = (role, name) => page.getByRole(role, { name, exact: true }).first();
const steps = {
  open: async (url) => void (await page.goto("about:blank"), await page.goto(url)),
  reload: async () => void (await page.reload()),
  offline: (isOffline) => context.setOffline(isOffline),
  block: async (call) => void (await context.route(`**/${call}`, (route) => route.abort())),
  unblock: () => context.unrouteAll(),
  see: (text) => shown(text).waitFor(),
  miss: (text) => shown(text).waitFor({ state: "hidden" }),
  click: (role, name) => named(role, name).click(),
  decline: async (role, name) => {
    declines = true;
    const [dialog] = await Promise.all([page.waitForEvent("dialog"), named(role, name).click()]);
    declines = false;
    return dialog.message();
  },
  choose: (name, label) => page.getByLabel(name, { exact: true }).selectOption({ label }),
  fill: (name, text) => page.getByLabel(name, { exact: true }).fill(text),
  type: (text) => page.keyboard.type(text),
  press: (key) => page.keyboard.press(key),
  evaluate: (expression) => page.evaluate(expression),
  darken: () => page.emulateMedia({ colorScheme: "dark" }),
  problems: () => ({ problems, origins: [...origins] }),
  installability: async () =>
    (await context.newCDPSession(page)).send("Page.getInstallabilityErrors"),
};

for await (const line of createInterface(process.stdin)) {
  const [step, ...args] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: await steps[step](...args) }));
  } catch (error) {
    const screen = await page.locator("body").innerText();
    console.log(JSON.stringify({ error: `${error}\n${problems}\n${screen}` }));
  }
}
await context.close();
