// The strip of tabs and drafts, and the content of the selected one.

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";

import { type Draft, Kind } from "../../generated/cas_pb";
import { mayChange } from "../access";
import { workbench } from "../backend";
import { copy } from "../commands";
import { createEditor } from "../editor";
import { fileName } from "../file-name";
import { toggled } from "../markdown";
import { markMatch, selectMatch } from "../match";
import type { Key, Mode, Pane } from "../panes";
import { redraw, visible } from "../screen";
import type { Session } from "../session";
import { Changes, History } from "./changes";
import { OfferView } from "./offer";
import { Following, Markdown } from "./parts";

const MODES: Record<Mode, string> = {
  read: "Read",
  edit: "Edit",
  changes: "Changes",
  history: "History",
};

interface PaneProps {
  session: Session;
  pane: Pane;
}

export function Tabs({ session }: { session: Session }): JSX.Element {
  const { panes } = session;
  const { keys, selected, current, listedDrafts } = panes;
  const draft = listedDrafts.find(({ id }) => id === selected);
  const select = (key: Key | undefined): void => {
    if (key !== undefined) panes.select(key);
    redraw();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    const at = (keys.indexOf(panes.selected ?? "") + (step ?? 0) + keys.length) % keys.length;
    if (step) document.getElementById(`tab-${keys[at]}`)?.focus();
  };
  useEffect(() => {
    document
      .getElementById(`tab-${selected}`)
      ?.scrollIntoView({ inline: "nearest", block: "nearest" });
  }, [selected, session.side]);
  const label = (key: Key, title: string, mark: string | false): JSX.Element => (
    <button
      key={key}
      id={`tab-${key}`}
      role="tab"
      aria-selected={key === selected}
      tabIndex={key === selected ? 0 : -1}
      onFocus={() => select(key)}
      onClick={() => select(key)}
    >
      <span>{title}</span>
      {mark && <small>{mark}</small>}
    </button>
  );
  return (
    <main class="tabs">
      <div role="tablist" aria-label="Tabs" hidden={keys.length === 0} onKeyDown={onKeyDown}>
        {[...panes.tabs.values()].map(({ tab, offers }) =>
          label(tab.id, tab.title, offers.length > 0 ? "offer" : tab.modified && "unsaved"),
        )}
        {listedDrafts.map((it) =>
          label(it.id, it.title, it === panes.streaming ? "writing" : "draft"),
        )}
      </div>
      {current && <TabView key={current.tab.id} session={session} pane={current} />}
      {draft && <DraftView key={draft.id} session={session} draft={draft} />}
      {keys.length === 0 && <p class="centre muted">Documents, lists and code open here.</p>}
    </main>
  );
}

function TabView({ session, pane }: PaneProps): JSX.Element {
  const { tab, typing, mode, offers } = pane;
  const { streaming } = session.panes;
  const turnTo = (next: Mode): void => {
    pane.mode = next;
    redraw();
    if (next === "edit") requestAnimationFrame(() => pane.editor?.focus());
    else void session.act(() => Promise.resolve());
  };
  const toggle = (line: number): void => {
    const text = toggled(typing.text, line);
    typing.type(() => text);
    typing.onReplaced?.(text);
  };
  const sheet = useRef<HTMLElement>(null);
  useEffect(() => {
    const { sought, editor } = pane;
    pane.sought = undefined;
    if (sought && sheet.current) markMatch(sheet.current, typing.text, sought);
    else if (sought && editor) selectMatch(editor, sought);
  }, [pane.sought]);
  // Code is read in its editor, which is read-only on a limited device.
  const leftOut = tab.kind === Kind.CODE ? "read" : !mayChange() && "edit";
  const modes = (Object.keys(MODES) as Mode[]).filter((it) => it !== leftOut);
  return (
    <div class="pane" role="tabpanel" aria-labelledby={`tab-${tab.id}`}>
      <div class="row toolbar">
        <div class="switch" role="group" aria-label="View">
          {modes.map((it) => (
            <button aria-pressed={it === mode} onClick={() => turnTo(it)}>
              {MODES[it === "edit" && !mayChange() ? "read" : it]}
            </button>
          ))}
        </div>
        <span class="state muted">{typing.isStored ? `Version ${tab.version}` : "Storing…"}</span>
        <Actions session={session} pane={pane} />
      </div>
      <FileState session={session} pane={pane} />
      {typing.trouble !== undefined && (
        <p class="banner" role="alert">
          Your edit is not stored yet. {typing.trouble}
        </p>
      )}
      <OfferView session={session} offers={offers} />
      {mode === "read" && (
        <section class="sheet" aria-label="Text" tabIndex={0} ref={sheet}>
          <Markdown text={typing.text} onToggle={mayChange() ? toggle : undefined} />
        </section>
      )}
      {mode === "edit" && <Editor session={session} pane={pane} />}
      {mode === "changes" && <Changes session={session} pane={pane} />}
      {mode === "history" && <History session={session} pane={pane} />}
      {streaming?.tab === tab.id && (
        <Following class="incoming" aria-label="The model’s edit">
          <p class="working muted">
            The model is editing.{mayChange() && " You can type meanwhile."}
          </p>
          <pre>{streaming.text}</pre>
        </Following>
      )}
    </div>
  );
}

/** Writes the tab to its file, and shows the backend's report. */
function save(session: Session, pane: Pane): void {
  void session.act(async (context) => {
    const { id: tab, file } = pane.tab;
    if (file === undefined) session.say("Stored in the session. This tab has no file.");
    else session.say((await workbench.saveTab({ context, tab })).report);
  });
}

/**
 * Shows a tab's file and whether it is saved. The line is there even when it is saved, so that the
 * text does not jump at the first key.
 */
function FileState({ session, pane }: PaneProps): JSX.Element | null {
  const { file, modified } = pane.tab;
  if (file === undefined) return null;
  const inside = `${session.context.directory}/`;
  const path = visible(file.startsWith(inside) ? file.slice(inside.length) : file);
  const isUnsaved = modified || !pane.typing.isStored;
  return (
    <div class={isUnsaved ? "file row banner" : "file row muted"}>
      <span class="grow" title={path}>
        {isUnsaved ? `Not saved to its file, ${path}` : path}
      </span>
      {isUnsaved && mayChange() && <button onClick={() => save(session, pane)}>Save</button>}
    </div>
  );
}

function Actions({ session, pane: { tab, typing } }: PaneProps): JSX.Element {
  type Method = "undoTab" | "redoTab" | "closeTab" | "saveTab";
  const on = (method: Method) => async (): Promise<void> => {
    const done = await session.act<{ report: string }>((context) =>
      workbench[method]({ context, tab: tab.id }),
    );
    if (done) session.say(done.report);
  };
  const send = (text: string) => (): void => session.outbox.sendAbout(tab.id, text);
  const download = (): void => {
    const href = URL.createObjectURL(new Blob([typing.text], { type: "application/octet-stream" }));
    const download = fileName(tab, typing.text);
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  const shut = (): void => document.getElementById("more")?.hidePopover();
  return (
    <>
      {tab.kind === Kind.CODE && mayChange() && (
        <button class="primary" onClick={send("/run")}>
          Run
        </button>
      )}
      <button popovertarget="more" aria-label="More">
        ⋯
      </button>
      <div id="more" popover="auto" onClick={shut}>
        {mayChange() && (
          <>
            <button onClick={on("undoTab")}>Undo the last change</button>
            <button onClick={on("redoTab")}>Redo</button>
            {tab.file !== undefined && <button onClick={on("saveTab")}>Save to its file</button>}
          </>
        )}
        <button onClick={() => void copy(session, typing.text)}>Copy</button>
        <button onClick={download}>Download</button>
        {mayChange() && (
          <>
            <button onClick={send("/share")}>Share a link</button>
            <button onClick={send("/share revoke")}>Stop sharing</button>
            <button onClick={on("closeTab")}>Close the tab</button>
          </>
        )}
      </div>
    </>
  );
}

/**
 * Shows the pane's editor. The editor is kept when this unmounts, with its cursor and undo history.
 */
function Editor({ session, pane }: PaneProps): JSX.Element {
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    pane.editor ??= createEditor(pane.tab, pane.typing, () => save(session, pane));
    host.current?.append(pane.editor.dom);
    pane.editor.dispatch({ effects: pane.scroll });
    return () => void (pane.scroll = pane.editor?.scrollSnapshot());
  }, []);
  return <div class="editor" ref={host} />;
}

function DraftView({ session, draft }: { session: Session; draft: Draft }): JSX.Element {
  const { id, kind, text, problem } = draft;
  const keep = async (): Promise<void> => {
    const kept = await session.actOnce(`draft ${id}`, (context) =>
      workbench.keepDraft({ context, draft: id }),
    );
    if (kept?.tab) session.panes.select(kept.tab.id);
  };
  const discard = (): void => {
    if (!confirm("Discard this draft for good?")) return;
    void session.actOnce(`draft ${id}`, (context) =>
      workbench.discardDraft({ context, draft: id }),
    );
  };
  return (
    <div class="pane" role="tabpanel" aria-labelledby={`tab-${id}`}>
      {draft !== session.panes.streaming && (
        <div class="banner row">
          <span class="grow">This draft was not applied: {problem ?? "it has not ended"}</span>
          {mayChange() && (
            <>
              <button class="primary" onClick={keep}>
                Keep
              </button>
              <button onClick={discard}>Discard</button>
            </>
          )}
        </div>
      )}
      <Following class="sheet" aria-label="Draft">
        {kind === Kind.CODE ? <pre>{text}</pre> : <Markdown text={text} />}
      </Following>
    </div>
  );
}
