/** Gets the attention of a user who is looking elsewhere. Needs `notifications = true`. */

import * as host from "cas:screen/notifications@0.1.0";

import { imported } from "./internal/boundary";
import { text } from "./internal/lower";

/** Sends up to 200 characters. The host drops a line that follows another within a second. */
export function notify(line: string): void {
  imported(() => host.notify(text(line, "a notification")));
}
