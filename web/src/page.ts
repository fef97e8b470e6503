// The whole page: whether it has a token, what its address asks for, and which session it shows.

import type { BackendStatus } from "../generated/cas_pb";
import { access, mayChange, setAccess } from "./access";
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
import { pair } from "./pairing";
import { redraw, visible } from "./screen";
import { Session } from "./session";
import { writerIsReady } from "./writer";

const RETRY_DELAY = 2000;

/**
 * Returns the session that was changed last, in `directory` if that is given. Text left in its
 * message field counts as a change.
 */
async function latestSession(directory?: string): Promise<string> {
  const { sessions: all } = await workbench.listSessions({});
  const sessions = all.filter((it) => directory === undefined || it.directory === directory);
  const typed = (await availableFields())
    .filter(({ session }) => sessions.some(({ id }) => id === session))
    .map(({ session, owner }) => ({
      id: session,
      updated: loadField(session, owner)?.updated ?? 0,
    }));
  const byTime = [...sessions, ...typed].sort((a, b) => Number(a.updated) - Number(b.updated));
  return byTime.at(-1)?.id ?? "";
}

interface Wanted {
  session?: string;
  directory?: string;
}

function fragmentOf(link: string): URLSearchParams {
  return new URLSearchParams(/\/(?:\?[^#]*)?#(.*)/.exec(link)?.[1]);
}

export class Page {
  session?: Session;
  status?: BackendStatus;
  /** The error that prevented signing in or opening a session. */
  trouble?: Failure;
  /** Why a link did not work. */
  notice?: string;
  /** Why the last attempt to sign in has left the page on the sign-in form. */
  refusal?: string;
  /** A pairing code that waits for the user's consent, because it would replace a working token. */
  offeredCode?: string;
  showsSessions = false;
  /** What the address has asked for, until the page has been able to open it. */
  private wanted: Wanted = {};
  private isSigningIn = false;
  private retry?: number;
  /** Attempts to connect run one at a time, so that the latest address wins. */
  private starting = Promise.resolve();

  get isTokenRefused(): boolean {
    return token() != null && (this.trouble ?? this.session?.trouble)?.code === "token";
  }

  get needsToken(): boolean {
    return !this.isSigningIn && (token() == null || this.isTokenRefused);
  }

  /** Does what the page's address asks for. A token or a code first leaves the address bar. */
  async follow(address: string): Promise<void> {
    const fragment = fragmentOf(address);
    const [session, directory] = ["session", "directory"].map(
      (it) => fragment.get(it) ?? undefined,
    );
    this.wanted = { session, directory };
    if (!fragment.has("token") && !fragment.has("pair")) return this.start();
    history.replaceState(null, "", "/");
    return this.signIn(address);
  }

  /** Signs in with a token, or with a link that has a token or a pairing code. */
  async signIn(typed: string): Promise<void> {
    const fragment = fragmentOf(typed.trim());
    const code = fragment.get("pair");
    await this.whileSigningIn(async () => {
      if (code == null) {
        const refusal = await offerToken(fragment.get("token") ?? typed.trim());
        await this.start();
        // An old link does no harm while the saved token works.
        if (token() == null || this.isTokenRefused) this.notice = refusal?.text;
        return;
      }
      // The backend tells a code's access only by using the code up, so the page must ask first.
      await this.start();
      const mayLoseAccess = !this.status || access !== "read";
      if (token() == null || this.isTokenRefused || !mayLoseAccess) await this.pair(code);
      else if (this.status) this.offeredCode = code;
      else this.notice = "This device was not paired. Open the link again when cas is back.";
    });
  }

  async answerPairing(agrees: boolean): Promise<void> {
    const code = this.offeredCode;
    this.offeredCode = undefined;
    redraw();
    if (!agrees || code === undefined) return;
    await this.whileSigningIn(async () => {
      // The new token may not be allowed to store what has been typed.
      await this.session?.outbox.drained;
      if ((await this.session?.storeTyping()) !== false) await this.pair(code);
    });
  }

  private async whileSigningIn(work: () => Promise<void>): Promise<void> {
    [this.isSigningIn, this.notice, this.offeredCode] = [true, undefined, undefined];
    redraw();
    await work();
    this.isSigningIn = false;
    if (this.needsToken) [this.refusal, this.notice] = [this.notice, undefined];
    redraw();
  }

  private async pair(code: string): Promise<void> {
    this.notice = await pair(code);
    if (this.notice !== undefined) return;
    await this.start();
    // A limited device shows its access all the time.
    if (mayChange()) this.session?.say("This device is paired, with full access.");
  }

  /** Opens what the address has asked for, or else the current or the latest session. */
  start(): Promise<void> {
    return (this.starting = this.starting.then(() => this.connect()));
  }

  private async connect(): Promise<void> {
    clearTimeout(this.retry);
    redraw();
    if (token() == null) return;
    const { wanted } = this;
    try {
      await this.checkAccess(wanted);
      await writerIsReady;
      if (wanted.directory !== undefined && (await this.openDirectory(wanted.directory)))
        wanted.session = undefined;
      wanted.directory = undefined;
      const id = wanted.session ?? this.session?.context.session ?? (await latestSession());
      // A limited device cannot create the first session, so it waits for one.
      this.trouble =
        id === "" && !mayChange()
          ? {
              text: `This device has ${access} access. It will show the first session that starts.`,
            }
          : undefined;
      if (!this.trouble) await this.open(id, "");
      wanted.session = undefined;
    } catch (cause) {
      this.trouble = failure(cause);
      if (this.trouble.code === "no-session") wanted.session = undefined;
    }
    if (this.trouble && this.trouble.code !== "token")
      this.retry = setTimeout(() => void this.start(), RETRY_DELAY);
    redraw();
  }

  /** Asks what the token may do. If that has changed, the session has to be opened anew. */
  private async checkAccess(wanted: Wanted): Promise<void> {
    const earlier = access;
    this.status = await backend.status({});
    this.refusal = undefined;
    setAccess(this.status.access);
    const { session } = this;
    if (session?.trouble?.code === "token") session.feed.retry();
    if (!session || access === earlier) return;
    wanted.session ??= session.context.session;
    session.panes.tabs.forEach(({ typing }) => typing.keep());
    session.leave();
    this.session = undefined;
  }

  /**
   * Opens the latest session of a directory, or a new one, and returns whether it did. It throws
   * only if a retry may help.
   */
  private async openDirectory(path: string): Promise<boolean> {
    const directory = path.replace(/(?<=[^:/\\])[/\\]+$/, "");
    const refuse = (why: string): false => {
      this.notice = visible(`Cannot open the folder: ${why}`);
      return false;
    };
    this.notice = undefined;
    if (directory === "") return refuse("the link has no path.");
    // A session is listed only once something has happened in it.
    const current = this.session?.context;
    const id =
      (await latestSession(directory)) || (current?.directory === directory ? current.session : "");
    if (id === "" && !mayChange())
      return refuse(`${directory} has no session, and this device cannot start one.`);
    try {
      await this.open(id, directory);
      return true;
    } catch (cause) {
      const { code, text } = failure(cause);
      if (code === undefined || code === "token") throw cause;
      return refuse(text);
    }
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
        create: mayChange(),
      });
      this.session?.leave();
      this.session = new Session({ session, directory }, notices, async (other, report) => {
        await this.open(other, "");
        this.session?.say(report);
      });
      if (mayChange()) void this.session.call((context) => workbench.prepare({ context }));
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
