// Drives a browser for browser.rs: each line of stdin is a step, and gets one line of stdout.
// Arguments: the browser's path, a folder for its profile, "phone", "desktop" or "dark-desktop",
// and "chromium" or "firefox".

import { mkdirSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(new URL("../../web/", import.meta.url));
const { chromium, firefox } = require("playwright-core");
const [executablePath, profile, device, engine] = process.argv.slice(2);
const [isPhone, isDark] = [device === "phone", device === "dark-desktop"];
const isFirefox = engine === "firefox";
const downloadsPath = `${profile}-downloads`;
mkdirSync(downloadsPath, { recursive: true });
const PATIENCE = 90_000;
const options = {
  executablePath,
  viewport: isPhone ? { width: 390, height: 760 } : { width: 1280, height: 800 },
  hasTouch: isPhone,
};

// This is a stock Firefox, driven through WebDriver BiDi. Playwright 1.65 and 1.66 cannot start
// Firefox 153, which lacks `emulation.setMediaFeaturesOverride`, so web/package.json has 1.64.
function launchFirefox() {
  const [coarse, fineWithHover] = [1, 6];
  const pointer = isPhone ? coarse : fineWithHover;
  const firefoxUserPrefs = {
    "ui.primaryPointerCapabilities": pointer,
    "ui.allPointerCapabilities": pointer,
    "ui.useOverlayScrollbars": Number(isPhone),
    "layout.css.prefers-color-scheme.content-override": isDark ? 0 : 1,
    // Spare processes only cost time.
    "dom.ipc.processPrelaunch.enabled": false,
  };
  const stock = { channel: "moz-firefox", firefoxUserPrefs, downloadsPath };
  return firefox.launchPersistentContext(profile, { ...options, ...stock });
}

function launchChromium() {
  const emulation = { isMobile: isPhone, colorScheme: isDark ? "dark" : "light" };
  return chromium.launchPersistentContext(profile, { ...options, ...emulation });
}

const context = await (isFirefox ? launchFirefox() : launchChromium());
context.setDefaultTimeout(PATIENCE);
const [page] = context.pages();
/** Leaves the page. Firefox may be loading a blank page of its own, which interrupts that. */
const leave = () =>
  page.goto("about:blank").catch((error) => {
    if (!error.message.includes('interrupted by another navigation to "about:blank"')) throw error;
    return page.waitForURL("about:blank");
  });
await leave();
const [problems, origins] = [[], new Set()];
page.on("pageerror", (error) => problems.push(String(error)));
page.on("console", (line) => /Content.Security/.test(line.text()) && problems.push(line.text()));
let declines = false;
page.on("dialog", (dialog) => (declines ? dialog.dismiss() : dialog.accept("Renamed")));
/** How often each method of the backend has been called. */
const calls = {};
context.on("request", (request) => {
  const { origin, pathname } = new URL(request.url());
  const method = pathname.split("/").at(-1);
  origins.add(origin);
  calls[method] = (calls[method] ?? 0) + 1;
});

const shown = (text) => page.getByText(text).filter({ visible: true }).first();
const named = (role, name) => page.getByRole(role, { name, exact: true }).first();

/* global MouseEvent, document, window, setTimeout -- What `evaluate` is given runs in the page. */

// Through BiDi every click counts as a first one, so there the second is an event made to match.
async function doubleClick(control, delay) {
  if (!isFirefox) return control.dblclick({ delay });
  await control.evaluate((element, delay) => {
    const again = (x, y) => {
      const second = new MouseEvent("click", { detail: 2, bubbles: true, cancelable: true });
      document.elementFromPoint(x, y).dispatchEvent(second);
    };
    const onClick = ({ x, y }) =>
      (window.clickedAgain = new Promise((go) => setTimeout(go, 2 * delay)).then(() =>
        again(x, y),
      ));
    element.addEventListener("click", onClick, { once: true });
  }, delay);
  await control.click();
  await page.evaluate("window.clickedAgain");
}

// Firefox reports no download that a script starts, so there this looks for the file.
async function download(control) {
  if (!isFirefox) {
    const [file] = await Promise.all([page.waitForEvent("download"), control.click()]);
    return file.suggestedFilename();
  }
  const [earlier, deadline] = [readdirSync(downloadsPath), Date.now() + PATIENCE];
  const isNew = (name) => !earlier.includes(name) && !name.endsWith(".part");
  await control.click();
  while (Date.now() < deadline) {
    const name = readdirSync(downloadsPath).find(isNew);
    if (name) return name;
    await page.waitForTimeout(20);
  }
  throw new Error("nothing was downloaded");
}

const steps = {
  open: async (url) => void (await leave(), await page.goto(url)),
  reload: async () => void (await page.reload()),
  offline: (isOffline) => context.setOffline(isOffline),
  block: async (call) => void (await context.route(`**/${call}`, (route) => route.abort())),
  unblock: () => context.unrouteAll(),
  see: (text) => shown(text).waitFor(),
  miss: (text) => shown(text).waitFor({ state: "hidden" }),
  click: (role, name) => named(role, name).click(),
  doubleClick: (role, name, delay) => doubleClick(named(role, name), delay),
  clickTwiceAtOnce: (role, name) => named(role, name).evaluate((it) => (it.click(), it.click())),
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
  resize: (width, height) => page.setViewportSize({ width, height }),
  download: (role, name) => download(named(role, name)),
  calls: () => calls,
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
