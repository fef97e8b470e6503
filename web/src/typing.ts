// Keeps a text that the user types in, and its tab in the backend, in step.
//
// The backend does all the merging. This side sends one write at a time, and takes the backend's
// text only while it has no typing that the backend lacks, so no key can fall between the two.

import type { TabState } from "../generated/cas_pb";
import { failure, requestId, workbench } from "./backend";
import { noteClash } from "./clashes";
import { redraw } from "./screen";
import { writer } from "./writer";

/** Typing is stored after this pause, and at the latest after `LONGEST_DELAY`. */
const PAUSE = 300;
const LONGEST_DELAY = 1000;
const RETRY_DELAY = 2000;
const KEPT = "cas-typing:";
/** The page holds a lock of this name for as long as it lives, and so can store its own typing. */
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

/** A write that may have landed comes first: the later text would be merged with it otherwise. */
interface Kept {
  tab: Owner;
  base: string;
  previous?: string;
  texts: string[];
}

export class Typing {
  /** Why the last write failed. */
  trouble?: string;
  /** Told when the backend's text takes the place of this one. */
  onReplaced?: (text: string) => void;

  private read: () => string;
  /** Counts the changes here. The backend has those up to `stored`. */
  private revision = 0;
  private stored = 0;
  /** What was written last, if the backend merged it and that result has not been taken yet. */
  private previous?: string;
  private continues = false;
  /** The backend's newest version, until it is taken. */
  private incoming?: { version: bigint; text: string };
  /** It is sent again as it is until its fate is known. */
  private unconfirmed?: Write & { revision: number };
  private writing?: Promise<void>;
  private timer?: number;
  private waitingSince?: number;
  /** Where the browser keeps typing that the backend lacks. */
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

  /** Stores all that has been typed, as the end of one change. It fails if that cannot be done. */
  async finish(): Promise<void> {
    const { revision } = this;
    while (this.stored < revision) {
      await this.write();
      if (this.trouble !== undefined) throw new Error(this.trouble);
    }
    this.continues = false;
  }

  /** For `recover`, should the page not live to store it. */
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

/** Typing in a tab that has been deleted becomes a new tab. */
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

/** Stores what pages that have ended could not. */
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
