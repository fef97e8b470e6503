/** What has lately been done to the open tabs. Needs `workspaces = "read"`. */

import * as host from "cas:workspaces/history@0.1.0";

import { imported } from "./internal/boundary";
import { u32 } from "./internal/lower";

export interface Change {
  /** The tab's id. */
  tab: string;
  /** By the user's clock: 0 is today. */
  daysAgo: number;
  /** `user`, `file`, `model NAME` or `plugin NAME`. */
  author: string;
  /** What caused it, such as the first line of the request. */
  note: string;
}

/** Returns each tab's changes, oldest first, as far back as `days` before today. */
export function recent(days: number): Change[] {
  return imported(() => host.recent(u32(days, "`days`")));
}
