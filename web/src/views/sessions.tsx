// Opening, finding, renaming and deleting sessions.

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Hit, SessionInfo } from "../../generated/cas_pb";
import { workbench } from "../backend";
import type { Page } from "../page";
import { redraw, when } from "../screen";
import type { Session } from "../session";

const SEARCH_DELAY = 200;
const MOST_LISTED = 200;

export function Sessions({ page, session }: { page: Page; session: Session }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [all, setAll] = useState<SessionInfo[]>([]);
  const [words, setWords] = useState("");
  const [hits, setHits] = useState<Hit[]>();
  const load = async (): Promise<void> => {
    const listed = await session.call((context) => workbench.listSessions({ context }));
    setAll(listed?.sessions.reverse().sort((a, b) => Number(b.updated - a.updated)) ?? []);
  };
  useLayoutEffect(() => (dialog.current?.showModal(), void load()), []);
  useEffect(() => {
    if (words.trim() === "") return setHits(undefined);
    const [{ context }, stale] = [session, new AbortController()];
    const search = (): void =>
      void workbench.search({ context, words }, stale).then(
        (it) => setHits(it.hits),
        () => undefined,
      );
    const timer = setTimeout(search, SEARCH_DELAY);
    return () => (clearTimeout(timer), stale.abort());
  }, [words]);

  const open = (id: string): Promise<void> => session.act(() => page.open(id, ""));
  const show = async ({ session: id, place }: Hit): Promise<void> => {
    await open(id);
    const shown = page.session;
    if (shown?.context.session !== id) return;
    if (place?.of.case === "chat") [shown.sought, shown.side] = [place.of.value, "chat"];
    if (place?.of.case !== "tab") return;
    const { tab } = place.of.value;
    await shown.act((context) => workbench.reopenTab({ context, tab }));
    shown.panes.select(tab);
    shown.side = "tabs";
  };
  const rename = async ({ id, title: old }: SessionInfo): Promise<void> => {
    const title = prompt("The session’s title", old);
    if (title == null) return;
    await session.call((context) => workbench.renameSession({ context, session: id, title }));
    await load();
  };
  const remove = async ({ id, title }: SessionInfo): Promise<void> => {
    if (!confirm(`Delete “${title}” with its chat and its tabs, for good?`)) return;
    await session.act((context) => workbench.deleteSession({ context, session: id }));
    await load();
  };
  const create = (event: SubmitEvent): void => {
    event.preventDefault();
    void page.openNew(
      String(new FormData(event.target as HTMLFormElement).get("directory")).trim(),
    );
  };
  const close = (): void => dialog.current?.close();

  return (
    <dialog
      ref={dialog}
      aria-label="Sessions"
      onClose={() => ((page.showsSessions = false), redraw())}
      onClick={(event) => event.target === dialog.current && close()}
    >
      <div class="row">
        <input
          type="search"
          aria-label="Search"
          placeholder="Search every chat and tab"
          onInput={(event) => setWords(event.currentTarget.value)}
        />
        <button onClick={close}>Close</button>
      </div>
      <div class="list">
        {hits?.length === 0 && <p class="muted">Nothing has those words.</p>}
        {hits?.map((hit) => (
          <div class="row">
            <button class="grow plain" onClick={() => show(hit)}>
              <span>{hit.excerpt}</span>
              <small class="muted">
                {hit.sessionTitle} ·{" "}
                {hit.place?.of.case === "tab" ? hit.place.of.value.title : "chat"}
              </small>
            </button>
          </div>
        )) ??
          all.slice(0, MOST_LISTED).map((it) => (
            <div key={it.id} class="row">
              <button
                class="grow plain"
                aria-current={it.id === session.context.session}
                onClick={() => open(it.id)}
              >
                <span>{it.title}</span>
                <small class="muted">
                  {when(it.updated)} · {it.directory}
                </small>
              </button>
              <button class="quiet" aria-label={`Rename ${it.title}`} onClick={() => rename(it)}>
                Rename
              </button>
              <button class="quiet" aria-label={`Delete ${it.title}`} onClick={() => remove(it)}>
                Delete
              </button>
            </div>
          ))}
      </div>
      <form class="row" onSubmit={create}>
        <input name="directory" aria-label="Directory" defaultValue={session.context.directory} />
        <button class="primary">New session</button>
      </form>
      {session.toast !== undefined && <p class="error">{session.toast}</p>}
      <div class="row">
        <small class="muted grow">
          cas {page.status?.version} ·{" "}
          <a href="/licences.txt" target="_blank">
            licences
          </a>
        </small>
        <button class="quiet" onClick={() => page.signOut()}>
          Sign out
        </button>
      </div>
    </dialog>
  );
}
