// The review of a tab's last change, and the history of its versions.

import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type * as wire from "../../generated/cas_pb";
import { Change } from "../../generated/cas_pb";
import { mayChange } from "../access";
import { workbench } from "../backend";
import type { Pane } from "../panes";
import { without } from "../proposal";
import { when } from "../screen";
import type { Session } from "../session";
import { Hunks, authorName } from "./hunks";
import { ReplyTrouble, useReply } from "./reply";

interface PaneProps {
  session: Session;
  pane: Pane;
}

export function Changes({ session, pane }: PaneProps): JSX.Element {
  const { id: tab, version, modified } = pane.tab;
  const [attempts, setAttempts] = useState(0);
  const [isRejecting, setRejecting] = useState(false);
  const [rejected, setRejected] = useState<wire.TabState>();
  const { value: review, trouble } = useReply(
    session,
    async (context) => {
      await session.panes.finishTyping();
      const changes = await workbench.reviewTab({ context, tab });
      const { versions } = await workbench.listVersions({ context, tab });
      return { changes, ...describe(changes, versions), attempts };
    },
    `${version} ${attempts}`,
  );
  const isBusy = isRejecting || review?.attempts !== attempts;
  const reject = async (hunk: wire.Hunk): Promise<void> => {
    if (!review || isBusy) return;
    setRejecting(true);
    setRejected(await rejectHunk(session, tab, review.changes.to, hunk));
    setRejecting(false);
    setAttempts(attempts + 1);
  };
  const action = (hunk: wire.Hunk): JSX.Element => (
    <button aria-disabled={isBusy} onClick={() => reject(hunk)}>
      Reject
    </button>
  );
  // The report says whether the file is saved, which a later version or a save makes untrue.
  const isReportCurrent = rejected?.tab?.version === version && rejected.tab.modified === modified;
  // The review is then of the rejection itself, and one click too many would bring the hunk back.
  const isFinished = review?.isGenerated === false && review.changes.to === rejected?.tab?.version;
  return (
    <section class="sheet" aria-label="Changes" tabIndex={0}>
      <p class="outcome" role="status">
        {isReportCurrent && `Rejected: ${rejected.report}`}
      </p>
      <ReplyTrouble trouble={trouble} />
      {review && (
        <p class="muted">
          {isFinished
            ? "Nothing is left to review. Earlier changes are in History."
            : review.heading}
        </p>
      )}
      {review && !isFinished && (
        <Hunks hunks={review.changes.hunks} action={mayChange() ? action : undefined} />
      )}
    </section>
  );
}

/**
 * Returns a review's heading, and whether it covers a change by a model or a plugin. When nothing
 * is left of such a change, the review is of the tab's last change instead.
 */
function describe(
  { from, to }: wire.Changes,
  versions: wire.VersionInfo[],
): { heading: string; isGenerated: boolean } {
  const covered = versions.filter(({ version }) => version > from && version <= to);
  const generated = covered.findLast(
    ({ author }) => author?.of.case === "model" || author?.of.case === "plugin",
  );
  const last = covered.at(-1);
  const heading = generated
    ? `What is left of the last change by ${authorName(generated.author)}`
    : `What version ${to} changed${last ? `, by ${authorName(last.author)}: ${last.note}` : ""}`;
  return { heading, isGenerated: generated !== undefined };
}

/**
 * Reverts one hunk, after storing any typing. If the tab has changed since version `shown`, it
 * looks for the hunk again, and does nothing unless exactly one matches.
 */
function rejectHunk(
  session: Session,
  tab: string,
  shown: bigint,
  hunk: wire.Hunk,
): Promise<wire.TabState | undefined> {
  const [text, added] = [without(Change.ADDED, hunk), without(Change.REMOVED, hunk)];
  const isSame = (other: wire.Hunk): boolean =>
    without(Change.ADDED, other) === text && without(Change.REMOVED, other) === added;
  return session.act(async (context) => {
    const { to: base, hunks } = await workbench.reviewTab({ context: session.context, tab });
    const [found, ...others] = base === shown ? [hunk] : hunks.filter(isSame);
    if (!found || others.length > 0) {
      session.say("The tab has changed meanwhile, so nothing was rejected.");
      return undefined;
    }
    const note = "rejected part of a change";
    return workbench.spliceTab({ context, tab, base, bytes: found.new, text, note });
  });
}

export function History({ session, pane }: PaneProps): JSX.Element {
  const { id: tab, version: newest } = pane.tab;
  const { value: history, trouble } = useReply(
    session,
    (context) => workbench.listVersions({ context, tab }),
    newest,
  );
  const [opened, setOpened] = useState<bigint>();
  const restore = async (version: bigint): Promise<void> => {
    const done = await session.actOnce(`restore ${tab} from ${newest} to ${version}`, (context) =>
      workbench.restoreTab({ context, tab, version }),
    );
    if (done) session.say(done.report);
  };
  return (
    <section class="sheet" aria-label="History" tabIndex={0}>
      <ReplyTrouble trouble={trouble} />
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
                {authorName(author)} · {when(time)}
              </small>
            </button>
            {version !== newest && mayChange() && (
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
  const { value, trouble } = useReply(
    session,
    (context) => workbench.compareTab({ context, tab, to }),
    to,
  );
  return value ? <Hunks hunks={value.hunks} /> : <ReplyTrouble trouble={trouble} />;
}
