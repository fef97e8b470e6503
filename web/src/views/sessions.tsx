// Opening, finding, renaming and deleting sessions.

import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Hit, SessionInfo } from "../../generated/cas_pb";
import { mayChange } from "../access";
import { workbench } from "../backend";
import { askPermission, canAskPermission } from "../notifications";
import type { Page } from "../page";
import { redraw, when } from "../screen";
import type { Session } from "../session";
import { ReplyTrouble, useReply } from "./reply";

const SEARCH_DELAY = 200;
const MOST_LISTED = 200;

export function Sessions({ page, session }: { page: Page; session: Session }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [words, setWords] = useState("");
  const [changes, setChanges] = useState(0);
  const reload = (): void => setChanges((count) => count + 1);
  const sought = words.split(/\s+/).filter(Boolean);
  const listing = useReply(session, (context) => workbench.listSessions({ context }), changes);
  const search = useReply(
    session,
    async (context, signal) =>
      sought.length > 0 ? workbench.search({ context, words }, { signal }) : undefined,
    `${changes} ${words}`,
    SEARCH_DELAY,
  );
  const hits = sought.length > 0 ? search.value?.hits : undefined;
  const listed = (listing.value?.sessions ?? [])
    .filter(({ title }) => sought.every((it) => title.toLowerCase().includes(it.toLowerCase())))
    .reverse()
    .sort((a, b) => Number(b.updated - a.updated))
    .slice(0, MOST_LISTED);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const open = (id: string): Promise<void> => session.act(() => page.open(id, ""));
  const show = async ({ session: id, place }: Hit): Promise<void> => {
    await open(id);
    const shown = page.session;
    if (shown?.context.session !== id) return;
    if (place?.of.case === "chat") [shown.sought, shown.side] = [place.of.value, "chat"];
    if (place?.of.case !== "tab") return redraw();
    const { tab, line } = place.of.value;
    await shown.showTab(tab, { line: Number(line), word: sought[0] ?? "" });
  };
  const rename = async ({ id, title: old }: SessionInfo): Promise<void> => {
    const title = prompt("The session’s title", old);
    if (title == null) return;
    await session.call((context) => workbench.renameSession({ context, session: id, title }));
    reload();
  };
  const remove = async ({ id, title }: SessionInfo): Promise<void> => {
    if (!confirm(`Delete “${title}” with its chat and its tabs, for good?`)) return;
    await session.act((context) => workbench.deleteSession({ context, session: id }));
    reload();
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
          placeholder="Search titles, chats and tabs"
          onInput={(event) => setWords(event.currentTarget.value)}
        />
        <button onClick={close}>Close</button>
      </div>
      <div class="list">
        <ReplyTrouble trouble={listing.trouble ?? search.trouble} />
        {hits?.length === 0 && listed.length === 0 && <p class="muted">Nothing has those words.</p>}
        {listed.map((it) => (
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
            {mayChange() && (
              <>
                <button class="quiet" aria-label={`Rename ${it.title}`} onClick={() => rename(it)}>
                  Rename
                </button>
                <button class="quiet" aria-label={`Delete ${it.title}`} onClick={() => remove(it)}>
                  Delete
                </button>
              </>
            )}
          </div>
        ))}
        {hits?.map((hit) => (
          <div class="row">
            <button class="grow plain" onClick={() => show(hit)}>
              <span>{hit.excerpt}</span>
              <small class="muted">
                {when(hit.time)} ·{" "}
                {hit.place?.of.case === "tab" ? hit.place.of.value.title : "chat"} ·{" "}
                {hit.sessionTitle}
              </small>
            </button>
          </div>
        ))}
      </div>
      {mayChange() && (
        <form class="row" onSubmit={create}>
          <input name="directory" aria-label="Directory" defaultValue={session.context.directory} />
          <button class="primary">New session</button>
        </form>
      )}
      {session.toast !== undefined && <p class="error">{session.toast}</p>}
      <div class="row about">
        <small class="muted grow">
          cas {page.status?.version} ·{" "}
          <a href="/licences.txt" target="_blank">
            licences
          </a>
        </small>
        {canAskPermission() && (
          <button class="quiet" onClick={askPermission}>
            Allow notifications
          </button>
        )}
        <button class="quiet" onClick={() => page.signOut()}>
          Sign out
        </button>
      </div>
    </dialog>
  );
}
