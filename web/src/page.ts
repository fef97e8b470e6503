// The page as a whole: whether it has a token, and which session it shows.

import type { BackendStatus } from "../generated/cas_pb";
import {
  type Failure,
  backend,
  failure,
  forgetToken,
  offerToken,
  token,
  workbench,
} from "./backend";
import { availableFields, loadField } from "./field-storage";
import { redraw } from "./screen";
import { Session } from "./session";
import { writerIsReady } from "./writer";

const RETRY_DELAY = 2000;

/** Returns the session that was changed last. Text left in its message field counts as a change. */
async function latestSession(): Promise<string> {
  const { sessions } = await workbench.listSessions({});
  const typed = (await availableFields())
    .filter(({ session }) => sessions.some(({ id }) => id === session))
    .map(({ session, owner }) => ({
      id: session,
      updated: loadField(session, owner)?.updated ?? 0,
    }));
  const byTime = [...sessions, ...typed].sort((a, b) => Number(a.updated) - Number(b.updated));
  return byTime.at(-1)?.id ?? "";
}

export class Page {
  session?: Session;
  status?: BackendStatus;
  /** The error that prevented signing in or opening a session. */
  trouble?: Failure;
  showsSessions = false;
  private isSigningIn = false;
  private retry?: number;

  get needsToken(): boolean {
    const isRefused = (this.trouble ?? this.session?.trouble)?.code === "token";
    return !this.isSigningIn && (token() == null || isRefused);
  }

  /**
   * Opens the session that the URL names, or else the current or the latest one. A token in the URL
   * is first removed from the address bar, and then used to sign in.
   */
  async start(): Promise<void> {
    const fragment = new URLSearchParams(location.hash.slice(1));
    const given = fragment.get("token");
    if (given != null) {
      history.replaceState(null, "", "/");
      return this.signIn(given);
    }
    clearTimeout(this.retry);
    redraw();
    if (token() == null) return;
    try {
      this.status = await backend.status({});
      await writerIsReady;
      const named = fragment.get("session") ?? this.session?.context.session;
      await this.open(named ?? (await latestSession()), "");
      this.trouble = undefined;
    } catch (cause) {
      this.trouble = failure(cause);
      if (this.trouble.code === "no-session") history.replaceState(null, "", "/");
      if (this.trouble.code !== "token")
        this.retry = setTimeout(() => void this.start(), RETRY_DELAY);
    }
    redraw();
  }

  async signIn(typed: string): Promise<void> {
    this.isSigningIn = true;
    this.trouble = await offerToken(typed);
    await this.start();
    this.isSigningIn = false;
    redraw();
  }

  /**
   * Switches to the session `id`. If `id` is empty, it creates a session in the directory `wanted`.
   */
  async open(id: string, wanted: string): Promise<void> {
    if (id !== this.session?.context.session) {
      await this.session?.outbox.drained;
      await this.session?.panes.finishTyping();
      const context = { session: id, directory: wanted };
      const { session, directory, notices } = await workbench.openSession({
        context,
        create: true,
      });
      this.session?.leave();
      this.session = new Session({ session, directory }, notices, async (other, report) => {
        await this.open(other, "");
        this.session?.say(report);
      });
      void this.session.call((context) => workbench.prepare({ context }));
    }
    history.replaceState(null, "", `/#session=${this.session.context.session}`);
    this.showsSessions = false;
    redraw();
  }

  /** Starts a new session, in agent mode if the current one is. */
  async openNew(directory = this.session?.context.directory ?? ""): Promise<void> {
    const { session: old } = this;
    await old?.actOnce("new session", async () => {
      const agent = await old.mode.willBeAgent();
      await this.open("", directory);
      if (agent) this.session?.mode.change({ agent });
    });
  }

  async signOut(): Promise<void> {
    await this.session?.act(() => Promise.resolve(forgetToken()));
    if (token() == null) location.replace("/");
  }
}
