// Shows an offer: text that lost a conflict over the same lines, and that the user can still apply.

import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";

import { Change, type Hunk, type Offer } from "../../generated/cas_pb";
import { mayChange } from "../access";
import { workbench } from "../backend";
import { isTypedHere, prevailedHere } from "../clashes";
import { without } from "../proposal";
import type { Session } from "../session";
import { Hunks, authorName } from "./hunks";

/** Shows one of a tab's offers at a time, beginning with the words that were typed here. */
export function OfferView({
  session,
  offers,
}: {
  session: Session;
  offers: Offer[];
}): JSX.Element | null {
  const offer = offers.findLast(isTypedHere) ?? offers.at(-1);
  const list = useRef<HTMLDivElement>(null);
  // The words may be far into a long line.
  useEffect(() => {
    const first = list.current?.querySelector(".hunk");
    (first?.querySelector("ins") ?? first?.querySelector("del"))?.scrollIntoView({
      block: "nearest",
    });
  }, [offer?.id, session.side]);
  if (!offer) return null;
  const { id: draft, tab, author, version: base, hunks } = offer;
  const name = `offer ${draft} on version ${base}`;
  const take = (hunk: Hunk): void => {
    const [text, note] = [without(Change.REMOVED, hunk), `took lines of ${authorName(author)}`];
    void session.actOnce(`${name} line ${hunk.line}`, (context) =>
      workbench.spliceTab({ context, tab, base, bytes: hunk.old, text, note }),
    );
  };
  const takeAll = (): void =>
    void session.actOnce(name, (context) => workbench.keepDraft({ context, draft }));
  const discard = (): void => {
    const where = isTypedHere(offer) ? "here" : "in one of your clients";
    const warning = `These words were typed ${where}, and are not in the tab. Discard them?`;
    if (author?.of.case === "user" && !confirm(warning)) return;
    void session.actOnce(name, (context) => workbench.discardDraft({ context, draft }));
  };
  return (
    <section class="banner offer" aria-label="Offer">
      <p>{explain(offer, offers)}</p>
      <div class="offered" ref={list} tabIndex={0}>
        <Hunks
          hunks={hunks}
          action={
            mayChange() ? (hunk) => <button onClick={() => take(hunk)}>Take</button> : undefined
          }
        />
      </div>
      {mayChange() && (
        <div class="row">
          <button onClick={takeAll}>Take all</button>
          <button onClick={discard}>Discard</button>
        </div>
      )}
    </section>
  );
}

function explain(offer: Offer, offers: Offer[]): string {
  if (offer.author?.of.case !== "user") {
    return `Your lines stayed. This is what ${authorName(offer.author)} wrote there.`;
  } else if (isTypedHere(offer)) {
    return "Another client’s lines replaced yours. This is what you wrote there.";
  } else if (prevailedHere(offer.tab, offers)) {
    return "Your lines stayed. This is what another client wrote there.";
  }
  return "Two clients changed the same lines, and the later change stayed. Here is the other.";
}
