// Follows a session's events for as long as it is wanted, whatever becomes of the connection.

import type { Event } from "../generated/cas_pb";
import { type Failure, failure, workbench } from "./backend";

/** The backend says something at least every 15 seconds. */
const SILENCE = 20_000;
const LOOK_INTERVAL = 2000;
const FIRST_PAUSE = 250;
const LONGEST_PAUSE = 5000;

export interface Follower {
  context: { session: string; directory: string };
  /** Whether its events matter even to a page that is out of sight. */
  isBusy(): boolean;
  onEvent(event: Event): void;
  onConnection(trouble: Failure | undefined): void;
}

export async function follow(follower: Follower, end: AbortSignal): Promise<void> {
  let after: { epoch: bigint; seq: bigint } | undefined;
  let pause = FIRST_PAUSE;
  // On a slow line one large event can take longer to arrive.
  let patience = SILENCE;
  while (!end.aborted) {
    const attempt = new AbortController();
    const { signal } = attempt;
    let heard = Date.now();
    // Over HTTP/1.1 all of a browser's pages share six connections.
    const isUnwanted = (): boolean => end.aborted || (document.hidden && !follower.isBusy());
    const look = (): void => {
      const isSilent = Date.now() - heard > patience;
      if (isSilent) patience *= 2;
      if (isSilent || isUnwanted()) attempt.abort();
    };
    const looking = setInterval(look, LOOK_INTERVAL);
    end.addEventListener("abort", look, { signal });
    try {
      const { context } = follower;
      await workbench.openSession({ context, create: true }, { signal });
      for await (const event of workbench.watch({ context, after, heartbeat: true }, { signal })) {
        [heard, pause] = [Date.now(), FIRST_PAUSE];
        follower.onConnection(undefined);
        if (event.update.case === undefined) continue;
        patience = SILENCE;
        const epoch = event.update.case === "snapshot" ? event.update.value.epoch : after?.epoch;
        after = { epoch: epoch ?? 0n, seq: event.seq };
        follower.onEvent(event);
      }
    } catch (cause) {
      if (!isUnwanted()) follower.onConnection(failure(cause));
    }
    clearInterval(looking);
    attempt.abort();
    do await rest(pause);
    while (isUnwanted() && !end.aborted);
    pause = Math.min(pause * 2, LONGEST_PAUSE);
  }
}

/** It ends early if the page comes into sight or the network comes back. */
function rest(millis: number): Promise<void> {
  const over = new AbortController();
  return new Promise<void>((resolve) => {
    const wake = (): void => resolve();
    setTimeout(wake, millis);
    document.addEventListener("visibilitychange", wake, { signal: over.signal });
    addEventListener("online", wake, { signal: over.signal });
  }).finally(() => over.abort());
}
