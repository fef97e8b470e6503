// Keeps a text that the user types in, and its tab in the backend, in step.
//
// The backend does all the merging. This side sends one write at a time, and takes the backend's
// text only while it has no typing that the backend lacks, so no key can fall between the two.

import type { TabState } from "../generated/cas_pb";
import { failure, requestId, workbench } from "./backend";
import { noteClash } from "./clashes";
import { redraw } from "./screen";
import { writer } from "./writer";

/**
 * Typing is stored after a pause of this many milliseconds, and at the latest after
 * `LONGEST_DELAY`.
 */
const PAUSE = 300;
const LONGEST_DELAY = 1000;
const RETRY_DELAY = 2000;
const KEPT = "cas-typing:";
/**
 * The name of a lock that this page holds while it is open, so that no other recovers its typing.
 */
const PAGE = KEPT + String(requestId());
void navigator.locks.request(PAGE, () => new Promise(() => undefined));

interface Owner {
  id: string;
  title: string;
  session: string;
}

interface Write {
  requestId: bigint;
  base: bigint;
  previous?: string;
  continues: boolean;
  text: string;
}

/**
 * Unstored typing, as saved in `localStorage`. In `texts`, a write that may have reached the
 * backend comes first, so that the later text is applied on top of it and not merged with it.
 */
interface Kept {
  tab: Owner;
  base: string;
  previous?: string;
  texts: string[];
}

export class Typing {
  /** Why the last write failed. */
  trouble?: string;
  /** Called when the backend's text replaces the local text. */
  onReplaced?: (text: string) => void;

  private read: () => string;
  /** Counts the local changes. The backend has those up to `stored`. */
  private revision = 0;
  private stored = 0;
  /** The text of the last write, if the backend merged it and the merged text is not shown yet. */
  private previous?: string;
  private continues = false;
  /** The backend's newest version, until it replaces the local text. */
  private incoming?: { version: bigint; text: string };
  /**
   * The write that has had no reply yet. It is resent unchanged until the backend takes or refuses
   * it.
   */
  private unconfirmed?: Write & { revision: number };
  private writing?: Promise<void>;
  private timer?: number;
  private waitingSince?: number;
  /** The `localStorage` key for typing that the backend does not have yet. */
  private readonly key = `${PAGE}/${requestId()}`;

  constructor(
    private readonly tab: Owner,
    private base: bigint,
    text: string,
  ) {
    this.read = () => text;
  }

  get text(): string {
    return this.read();
  }

  get isStored(): boolean {
    return this.stored === this.revision;
  }

  type(read: () => string): void {
    let text: string | undefined;
    this.read = () => (text ??= read());
    this.revision++;
    this.waitingSince ??= Date.now();
    this.settle();
  }

  offer(version: bigint, text: string): void {
    if (version > (this.incoming?.version ?? this.base)) this.incoming = { version, text };
    this.settle();
  }

  /** Stores all that has been typed, and ends the current undo step. It throws if a write fails. */
  async finish(): Promise<void> {
    const { revision } = this;
    while (this.stored < revision) {
      await this.write();
      if (this.trouble !== undefined) throw new Error(this.trouble);
    }
    this.continues = false;
  }

  /**
   * Saves unstored typing in `localStorage`, so that `recover` can store it if the page is closed.
   */
  keep(): void {
    if (this.isStored) return;
    const { tab, base, previous, text, unconfirmed } = this;
    const { id, title, session } = tab;
    const texts = unconfirmed && unconfirmed.text !== text ? [unconfirmed.text, text] : [text];
    const kept: Kept = { tab: { id, title, session }, base: String(base), previous, texts };
    try {
      localStorage.setItem(this.key, JSON.stringify(kept));
    } catch {
      // It is too large. Leaving the page asks first.
    }
  }

  private settle(): void {
    clearTimeout(this.timer);
    redraw();
    if (this.writing) return;
    if (!this.isStored) {
      const latest = (this.waitingSince ?? Date.now()) + LONGEST_DELAY - Date.now();
      const usual = this.incoming ? 0 : Math.min(PAUSE, latest);
      const delay = this.trouble === undefined ? usual : RETRY_DELAY;
      if (this.trouble !== undefined || document.hidden) this.keep();
      this.timer = setTimeout(() => void this.write(), delay);
    } else if (this.incoming) {
      const { version, text } = this.incoming;
      [this.base, this.read, this.continues] = [version, () => text, false];
      this.previous = this.incoming = undefined;
      this.onReplaced?.(text);
    }
  }

  private write(): Promise<void> {
    clearTimeout(this.timer);
    return (this.writing ??= this.send().finally(() => {
      this.writing = undefined;
      this.settle();
    }));
  }

  private async send(): Promise<void> {
    const { base, previous, continues, revision } = this;
    this.unconfirmed ??= {
      requestId: requestId(),
      base,
      previous,
      continues,
      revision,
      text: this.text,
    };
    const sent = this.unconfirmed;
    this.waitingSince = undefined;
    try {
      const { tab, content } = await write(this.tab, sent);
      [this.stored, this.continues] = [sent.revision, true];
      this.trouble = this.unconfirmed = undefined;
      localStorage.removeItem(this.key);
      if (tab?.id !== this.tab.id) return;
      if (content === sent.text) {
        [this.base, this.previous] = [tab.version, undefined];
        if (this.incoming && this.incoming.version <= tab.version) this.incoming = undefined;
      } else {
        this.previous = sent.text;
        this.offer(tab.version, content);
      }
    } catch (cause) {
      const { code, text } = failure(cause);
      this.trouble = text;
      if (code !== undefined) this.unconfirmed = undefined;
    }
  }
}

/** Writes typing to its tab. If the tab has been deleted, the text goes into a new tab. */
async function write(tab: Owner, { requestId, ...typing }: Write): Promise<TabState> {
  const { id, title, session } = tab;
  try {
    const context = { session, requestId };
    const written = await workbench.writeTab({ context, tab: id, writer, ...typing });
    if (written.clashed && written.tab) noteClash(written.tab);
    return written;
  } catch (cause) {
    if (failure(cause).code !== "tab-exists") throw cause;
    const recovered = `${[...title].slice(0, 180).join("")} (recovered)`;
    await workbench.openSession({ context: { session }, create: true });
    return workbench.putTab({ context: { session }, title: recovered, text: typing.text });
  }
}

/** Sends the backend any typing that closed pages left in `localStorage`. */
export async function recover(): Promise<void> {
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(KEPT))) {
    await navigator.locks.request(key.split("/")[0] ?? key, { ifAvailable: true }, async (lock) => {
      const kept = lock && localStorage.getItem(key);
      if (kept == null) return;
      const { tab, base, previous, texts } = JSON.parse(kept) as Kept;
      await workbench.openSession({ context: { session: tab.session }, create: true });
      for (const [at, text] of texts.entries()) {
        const typing = { base: BigInt(base), previous: texts[at - 1] ?? previous, text };
        await write(tab, { requestId: requestId(), continues: at > 0, ...typing });
      }
      localStorage.removeItem(key);
    });
  }
}
