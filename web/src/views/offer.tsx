// Words that gave way to another change of the same lines, and can still be taken.

import type { JSX } from "preact";

import { Change, type Hunk, type Offer } from "../../generated/cas_pb";
import { workbench } from "../backend";
import { isTypedHere, prevailedHere } from "../clashes";
import type { Session } from "../session";
import { Hunks, authorName, without } from "./hunks";

/** Shows one of a tab's offers at a time, beginning with the words that were typed here. */
export function OfferView({
  session,
  offers,
}: {
  session: Session;
  offers: Offer[];
}): JSX.Element | null {
  const offer = offers.findLast(isTypedHere) ?? offers.at(-1);
  if (!offer) return null;
  const { id: draft, tab, author, version: base, hunks } = offer;
  const take = (hunk: Hunk): void => {
    const [text, note] = [without(Change.REMOVED, hunk), `took lines of ${authorName(author)}`];
    void session.act((context) =>
      workbench.spliceTab({ context, tab, base, bytes: hunk.old, text, note }),
    );
  };
  const takeAll = (): void =>
    void session.act((context) => workbench.keepDraft({ context, draft }));
  const discard = (): void => {
    const where = isTypedHere(offer) ? "here" : "in one of your clients";
    const warning = `These words were typed ${where}, and are not in the tab. Discard them?`;
    if (author?.of.case === "user" && !confirm(warning)) return;
    void session.act((context) => workbench.discardDraft({ context, draft }));
  };
  return (
    <section class="banner offer" aria-label="Offer" tabIndex={0}>
      <div class="row">
        <span class="grow">{explain(offer, offers)}</span>
        <button onClick={takeAll}>Take all</button>
        <button onClick={discard}>Discard</button>
      </div>
      <Hunks hunks={hunks} action={(hunk) => <button onClick={() => take(hunk)}>Take</button>} />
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
