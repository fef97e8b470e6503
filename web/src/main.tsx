import { render } from "preact";

import { onTokenChange } from "./backend";
import { ignoreRepeatedClicks } from "./clicks";
import { Page } from "./page";
import { drawWith } from "./screen";
import type { Typing } from "./typing";
import { App } from "./views/app";

const page = new Page();
void page.follow(location.href);
// By now the page may have written its own address over the new one.
addEventListener("hashchange", ({ newURL }) => void page.follow(newURL));
onTokenChange(() => void page.start());
ignoreRepeatedClicks();
drawWith(() => render(<App page={page} />, document.body));

function unstored(): Typing[] {
  const panes = [...(page.session?.panes.tabs.values() ?? [])];
  return panes.map(({ typing }) => typing).filter((typing) => !typing.isStored);
}

// A phone may end a hidden page without a word.
document.addEventListener("visibilitychange", () => unstored().forEach((it) => it.keep()));
addEventListener("pagehide", () => unstored().forEach((it) => it.keep()));
addEventListener("beforeunload", (event) => {
  const { field, question } = page.session ?? {};
  if (unstored().length > 0 || field?.isSaved === false || question?.review?.isEdited)
    event.preventDefault();
});

// Browsers refuse a worker where they do not trust the certificate, and the page works without.
if ("serviceWorker" in navigator) {
  navigator.serviceWorker.register("/worker.js").catch(() => undefined);
}
