// Shows plugins' notifications on the page, and through the browser while the page is hidden.

import type * as wire from "../generated/cas_pb";
import { pluginLabel } from "./plugins";
import { redraw, visible } from "./screen";

const TOAST_TIME = 6000;
/** Milliseconds after the end of a turn in which a plugin may still announce that end. */
const ANNOUNCING_TIME = 10_000;

/** Some browsers have no notifications, such as Safari on a phone. */
function permission(): NotificationPermission {
  return "Notification" in window ? Notification.permission : "denied";
}

async function showInBrowser({ plugin, text }: wire.Notification): Promise<void> {
  const title = `${pluginLabel(plugin)} · cas`;
  const options = { body: visible(text), icon: "/icon-192.png", tag: plugin };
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

  /** Whether to offer the browser's notifications. That waits until a plugin has sent one. */
  get mayAskPermission(): boolean {
    return this.hasHadOne && permission() === "default";
  }

  /** Whether a hidden page should keep listening, because a notification may be on its way. */
  get isExpected(): boolean {
    return Date.now() < this.expectedUntil && permission() === "granted";
  }

  noteEndOfTurn(): void {
    this.expectedUntil = Date.now() + ANNOUNCING_TIME;
  }

  askPermission(): void {
    void Notification.requestPermission().then(redraw);
  }

  show(notification: wire.Notification): void {
    clearTimeout(this.timer);
    [this.toast, this.hasHadOne] = [notification, true];
    this.timer = setTimeout(() => ((this.toast = undefined), redraw()), TOAST_TIME);
    if (document.hidden && permission() === "granted") {
      showInBrowser(notification).catch(() => undefined);
    }
  }
}
