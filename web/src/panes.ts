// The tabs and drafts, and which of them is selected.

import type { EditorView } from "@codemirror/view";

import { type Draft, Kind, type Offer, type Tab, type Workspace } from "../generated/cas_pb";
import { forgetClash } from "./clashes";
import type { Match } from "./match";
import { Typing } from "./typing";

export type Mode = "read" | "edit" | "changes" | "history";

export interface Pane {
  tab: Tab;
  typing: Typing;
  mode: Mode;
  offers: Offer[];
  /** What to bring into view when the text is next drawn. */
  sought?: Match;
  editor?: EditorView;
  /** The editor's scroll position when it was last visible. */
  scroll?: ReturnType<EditorView["scrollSnapshot"]>;
}

/** A tab's id or a draft's. */
export type Key = string | bigint;

export function usualMode(tab: Tab): Mode {
  return tab.kind === Kind.CODE ? "edit" : "read";
}

export class Panes {
  tabs = new Map<string, Pane>();
  drafts: Draft[] = [];
  /** The draft that the active turn is writing. */
  streaming?: Draft;
  private wanted?: Key;

  /**
   * Applies a `workspace` event. `live` is the active turn's request id. Its stored draft is left
   * out unless it has a problem, because `streaming` has newer text.
   */
  update({ tabs, contents, drafts, offers }: Workspace, live?: bigint): void {
    const old = this.tabs;
    this.tabs = new Map(
      tabs.map((tab) => {
        const text = contents[tab.id];
        const pane = old.get(tab.id) ?? {
          tab,
          typing: new Typing(tab, tab.version, text ?? ""),
          mode: usualMode(tab),
          offers: [],
        };
        if (text !== undefined) pane.typing.offer(tab.version, text);
        const own = offers.filter((offer) => offer.tab === tab.id);
        if (own.length === 0) forgetClash(tab);
        return [tab.id, Object.assign(pane, { tab, offers: own })];
      }),
    );
    for (const [id, pane] of [...old].filter(([id]) => !this.tabs.has(id))) {
      // One that is closed elsewhere stays while there is typing to store.
      if (pane.typing.isStored) pane.editor?.destroy();
      else this.tabs.set(id, pane);
    }
    this.drafts = drafts.filter(({ id, problem }) => id !== live || problem !== undefined);
    // It stays on show when another client turns to another tab.
    if (!this.streaming) this.wanted = this.selected;
  }

  /**
   * The drafts that have their own entry in the tab strip. A streaming edit has none, because it is
   * shown below the tab that it changes.
   */
  get listedDrafts(): Draft[] {
    const { streaming, drafts, tabs } = this;
    const isNew =
      streaming && !tabs.has(streaming.tab) && !drafts.some((it) => it.id === streaming.id);
    return isNew ? [...drafts, streaming] : drafts;
  }

  get keys(): Key[] {
    return [...this.tabs.keys(), ...this.listedDrafts.map(({ id }) => id)];
  }

  get selected(): Key | undefined {
    const { keys, wanted } = this;
    const active = [...this.tabs.values()].find(({ tab }) => tab.active);
    return keys.find((key) => key === wanted) ?? active?.tab.id ?? keys[0];
  }

  get current(): Pane | undefined {
    const { selected } = this;
    return typeof selected === "string" ? this.tabs.get(selected) : undefined;
  }

  get isTyping(): boolean {
    return [...this.tabs.values()].some(({ editor }) => editor?.hasFocus);
  }

  select(key: Key): void {
    this.wanted = key;
  }

  async finishTyping(): Promise<void> {
    await Promise.all([...this.tabs.values()].map(({ typing }) => typing.finish()));
  }
}
