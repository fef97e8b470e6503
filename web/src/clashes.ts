// When two edits of the same lines conflict, works out whose text stayed and whose became an offer.

import type { Offer, Tab } from "../generated/cas_pb";
import { writer } from "./writer";

/** Returns the storage key for the version in which this browser tab overwrote another's lines. */
function keyOf(tab: string): string {
  return `cas-clash:${writer}:${tab}`;
}

export function noteClash({ id, version }: Tab): void {
  sessionStorage.setItem(keyOf(id), String(version));
}

/**
 * Forgets a tab's recorded conflict. Call it when the tab has no offers, so that an old conflict is
 * not linked to a later offer.
 */
export function forgetClash({ id, version }: Tab): void {
  const clashed = sessionStorage.getItem(keyOf(id));
  if (clashed != null && BigInt(clashed) <= version) sessionStorage.removeItem(keyOf(id));
}

/** Whether the offer's words were typed in this browser tab. */
export function isTypedHere(offer: Offer): boolean {
  return offer.author?.of.case === "user" && offer.writer === writer;
}

/** Whether the lines that stayed are known to come from this browser tab. */
export function prevailedHere(tab: string, offers: Offer[]): boolean {
  return offers.length === 1 && sessionStorage.getItem(keyOf(tab)) != null;
}
