/** The user's time zone, which `Date` does not know here. It needs no right. */

import * as host from "cas:time/zone@0.1.0";

import { imported } from "./internal/boundary";
import { mismatch } from "./internal/lower";

/** Returns how many seconds the user's clock is ahead of UTC at this time. */
export function utcOffset(at: Date = new Date()): number {
  const millis = at instanceof Date ? at.getTime() : NaN;
  if (Number.isNaN(millis)) throw mismatch("a time", "a valid Date", at);
  return imported(() => host.utcOffset(BigInt(Math.floor(millis / 1000))));
}
