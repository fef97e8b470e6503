// Shows plugins' notifications on the page. While the user looks elsewhere, the browser shows them
// too, and tells of questions and of the ends of turns.

import type * as wire from "../generated/cas_pb";
import { pluginLabel } from "./plugins";
import { redraw, visible } from "./screen";

const TOAST_TIME = 6000;
/** Milliseconds after the end of a turn in which a plugin may still announce that end. */
const ANNOUNCING_TIME = 10_000;
/** A plugin's notification within this many milliseconds of an event counts as being about it. */
const SAME_EVENT_TIME = 1000;
/** This plugin announces the same events as the page does, but quotes the question. */
const BUNDLED_NOTIFIER = "cas/notify";

/** Some browsers have no notifications, such as Safari on a phone. */
function permission(): NotificationPermission {
  return "Notification" in window ? Notification.permission : "denied";
}

export function canAskPermission(): boolean {
  return permission() === "default";
}

export function askPermission(): void {
  void Notification.requestPermission().then(redraw);
}

function isWanted(): boolean {
  return (document.hidden || !document.hasFocus()) && permission() === "granted";
}

/** The browser shows one notification for each `tag`, however many pages send it. */
async function showInBrowser(title: string, body: string, tag: string): Promise<void> {
  const options = { body, icon: "/icon-192.png", tag };
  try {
    new Notification(title, options).onclick = () => focus();
  } catch {
    // On Android only a service worker may show one.
    await (await navigator.serviceWorker.getRegistration())?.showNotification(title, options);
  }
}

export class Notifications {
  /** The notification that the page shows now. */
  toast?: wire.Notification;
  private hasHadOne = false;
  private timer?: number;
  private expectedUntil = 0;
  /** The timers of the page's own notifications, by tag, while a plugin may yet say the same. */
  private readonly pending = new Map<string, number>();
  /** When the browser last showed a plugin's notification that no event has been matched with. */
  private unmatchedAt = 0;

  constructor(private readonly folder: string) {}

  /** Whether the status line offers the browser's notifications. A plugin must have sent one. */
  get mayAskPermission(): boolean {
    return this.hasHadOne && canAskPermission();
  }

  /** Whether a hidden page should keep listening, because a notification may be on its way. */
  get isExpected(): boolean {
    return Date.now() < this.expectedUntil && permission() === "granted";
  }

  noteEndOfTurn(): void {
    this.expectedUntil = Date.now() + ANNOUNCING_TIME;
  }

  /** Tells a user who looks elsewhere of an event. `text` must quote nothing from the chat. */
  announce(tag: string, text: string): void {
    const isAnnounced = Date.now() - this.unmatchedAt < SAME_EVENT_TIME;
    this.unmatchedAt = 0;
    if (isAnnounced || !isWanted()) return;
    const show = (): void => {
      this.pending.delete(tag);
      if (isWanted()) showInBrowser(`${this.folder} · cas`, text, tag).catch(() => undefined);
    };
    this.withdraw(tag);
    this.pending.set(tag, setTimeout(show, SAME_EVENT_TIME));
  }

  /** Drops an announcement that has not been shown yet. */
  withdraw(tag: string): void {
    clearTimeout(this.pending.get(tag));
    this.pending.delete(tag);
  }

  show(notification: wire.Notification): void {
    const { plugin, text } = notification;
    clearTimeout(this.timer);
    [this.toast, this.hasHadOne] = [notification, true];
    this.timer = setTimeout(() => ((this.toast = undefined), redraw()), TOAST_TIME);
    if (plugin === BUNDLED_NOTIFIER || !isWanted()) return;
    const matched = [...this.pending.keys()].at(-1);
    if (matched === undefined) this.unmatchedAt = Date.now();
    else this.withdraw(matched);
    showInBrowser(`${pluginLabel(plugin)} · cas`, visible(text), plugin).catch(() => undefined);
  }
}
