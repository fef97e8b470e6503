// Differences, word by word: a tab's last change, its history, and what another offers.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

import type * as wire from "../../generated/cas_pb";
import { Change } from "../../generated/cas_pb";
import { workbench } from "../backend";
import type { Pane } from "../panes";
import { redraw, visible, when } from "../screen";
import type { Context, Session } from "../session";

const MOST_HUNKS = 500;

interface PaneProps {
  session: Session;
  pane: Pane;
}

/** The reply to a call, which is made again whenever `key` changes. */
function useReply<T>(
  session: Session,
  call: (context: Context) => Promise<T>,
  key: unknown,
): T | undefined {
  const [reply, setReply] = useState<T>();
  useEffect(() => {
    let isWanted = true;
    void session.act(call).then((reply) => isWanted && setReply(() => reply));
    return () => void (isWanted = false);
  }, [key]);
  return reply;
}

function without(change: Change, { pieces }: wire.Hunk): string {
  return pieces
    .filter((piece) => piece.change !== change)
    .map(({ text }) => text)
    .join("");
}

function name(author: wire.Author | undefined): string {
  const of = author?.of;
  return of?.case === "model" || of?.case === "plugin"
    ? of.value
    : of?.case === "file"
      ? "the file"
      : "you";
}

function Hunks({
  hunks,
  action,
}: {
  hunks: wire.Hunk[];
  action?: (hunk: wire.Hunk) => JSX.Element;
}): JSX.Element {
  const piece = ({ change, text }: wire.Piece): JSX.Element | string => {
    if (change === Change.KEPT) return visible(text);
    return change === Change.ADDED ? <ins>{visible(text)}</ins> : <del>{visible(text)}</del>;
  };
  return (
    <>
      {hunks.length === 0 && <p class="muted">Nothing was changed.</p>}
      {hunks.slice(0, MOST_HUNKS).map((hunk) => (
        <div class="hunk">
          <div class="row">
            <span class="muted grow">Line {String(hunk.line + 1n)}</span>
            {action?.(hunk)}
          </div>
          <pre>
            <span class="muted">{visible(hunk.before)}</span>
            {hunk.pieces.map(piece)}
            <span class="muted">{visible(hunk.after)}</span>
          </pre>
        </div>
      ))}
      {hunks.length > MOST_HUNKS && <p class="muted">And {hunks.length - MOST_HUNKS} more.</p>}
    </>
  );
}

export function Changes({ session, pane }: PaneProps): JSX.Element {
  const [tab, to] = [pane.tab.id, pane.reviewed];
  const changes = useReply(session, (context) => workbench.compareTab({ context, tab, to }), to);
  const [rejected, setRejected] = useState<wire.Hunk[]>([]);
  const reject = async (hunk: wire.Hunk): Promise<void> => {
    const [base, text] = [changes?.to, without(Change.ADDED, hunk)];
    const splice = { tab, base, bytes: hunk.new, text, note: `rejected part of version ${base}` };
    if (await session.act((context) => workbench.spliceTab({ context, ...splice }))) {
      setRejected((earlier) => [...earlier, hunk]);
    }
  };
  const action = (hunk: wire.Hunk): JSX.Element => (
    <button
      aria-disabled={rejected.includes(hunk)}
      onClick={() => rejected.includes(hunk) || reject(hunk)}
    >
      {rejected.includes(hunk) ? "Rejected" : "Reject"}
    </button>
  );
  return (
    <section class="sheet" aria-label="Changes" tabIndex={0}>
      {changes && (
        <p class="row muted">
          <span class="grow">What version {String(changes.to)} changed</span>
          {pane.tab.version > changes.to + BigInt(rejected.length) && (
            <button onClick={() => ((pane.reviewed = pane.tab.version), redraw())}>
              Show the latest
            </button>
          )}
        </p>
      )}
      {changes && <Hunks hunks={changes.hunks} action={action} />}
    </section>
  );
}

export function History({ session, pane }: PaneProps): JSX.Element {
  const { id: tab, version: newest } = pane.tab;
  const history = useReply(session, (context) => workbench.listVersions({ context, tab }), newest);
  const [opened, setOpened] = useState<bigint>();
  const restore = async (version: bigint): Promise<void> => {
    const done = await session.act((context) => workbench.restoreTab({ context, tab, version }));
    if (done) session.say(done.report);
  };
  return (
    <section class="sheet" aria-label="History" tabIndex={0}>
      {history?.versions.toReversed().map(({ version, author, time, note }) => (
        <div key={version} class="version">
          <div class="row">
            <button
              class="grow plain"
              aria-expanded={version === opened}
              onClick={() => setOpened(version === opened ? undefined : version)}
            >
              <span>
                <b>{String(version)}</b> {note}
              </span>
              <small class="muted">
                {name(author)} · {when(time)}
              </small>
            </button>
            {version !== newest && (
              <button aria-label={`Restore version ${version}`} onClick={() => restore(version)}>
                Restore
              </button>
            )}
          </div>
          {version === opened && <Version session={session} tab={tab} to={version} />}
        </div>
      ))}
    </section>
  );
}

function Version({ session, tab, to }: { session: Session; tab: string; to: bigint }): JSX.Element {
  const changes = useReply(session, (context) => workbench.compareTab({ context, tab, to }), to);
  return <>{changes && <Hunks hunks={changes.hunks} />}</>;
}

export function OfferView({
  session,
  offer,
}: {
  session: Session;
  offer: wire.Offer;
}): JSX.Element {
  const { id: draft, tab, author, version: base, hunks } = offer;
  const take = (hunk: wire.Hunk): void => {
    const [text, note] = [without(Change.REMOVED, hunk), `took lines of ${name(author)}`];
    void session.act((context) =>
      workbench.spliceTab({ context, tab, base, bytes: hunk.old, text, note }),
    );
  };
  const decide = (method: "keepDraft" | "discardDraft") => (): void =>
    void session.act<unknown>((context) => workbench[method]({ context, draft }));
  const whose = author?.of.case === "user" ? "another client" : name(author);
  return (
    <section class="banner offer" aria-label="Offer" tabIndex={0}>
      <div class="row">
        <span class="grow">Your lines stayed. This is what {whose} wrote there.</span>
        <button onClick={decide("keepDraft")}>Take all</button>
        <button onClick={decide("discardDraft")}>Discard</button>
      </div>
      <Hunks hunks={hunks} action={(hunk) => <button onClick={() => take(hunk)}>Take</button>} />
    </section>
  );
}
