// Streams a session's events, and reconnects and resumes whenever the connection is lost.

import { Code, ConnectError } from "@connectrpc/connect";

import type * as wire from "../generated/cas_pb";
import { mayChange } from "./access";
import { type Failure, failure, workbench } from "./backend";

/**
 * Milliseconds of silence after which to reconnect. The backend sends a heartbeat every 15 seconds.
 */
const SILENCE = 20_000;
const LOOK_INTERVAL = 2000;
const FIRST_PAUSE = 250;
const LONGEST_PAUSE = 5000;
/** Long enough to notice a silent connection and to make a new one. */
const CATCH_UP_TIME = 30_000;

export interface Follower {
  context: { session: string; directory: string };
  /** Whether the stream must stay open even while the page is hidden. */
  needsEvents(): boolean;
  onEvent(event: wire.Event): void;
  onConnection(trouble: Failure | undefined): void;
}

export class Feed {
  /** The position of the last event that the follower has received. */
  private cursor?: { epoch: bigint; seq: bigint };
  /** Fires `event` after each event, and `wake` to end the pause before the next connection. */
  private readonly signals = new EventTarget();

  constructor(private readonly follower: Follower) {}

  /** Resolves once the follower has had every event up to now. It fails if that cannot be done. */
  async catchUp(): Promise<void> {
    const { context } = this.follower;
    const { cursor: goal } = await workbench.openSession({ context, create: mayChange() });
    const deadline = Date.now() + CATCH_UP_TIME;
    while (goal && (this.cursor?.epoch !== goal.epoch || this.cursor.seq < goal.seq)) {
      if (Date.now() > deadline) throw new ConnectError("no events arrive", Code.Unavailable);
      this.signals.dispatchEvent(new Event("wake"));
      await this.rest(FIRST_PAUSE, "event");
    }
  }

  /** Forgets why the last connection failed, and makes the next one at once. */
  retry(): void {
    this.follower.onConnection(undefined);
    this.signals.dispatchEvent(new Event("wake"));
  }

  async follow(end: AbortSignal): Promise<void> {
    const { follower } = this;
    let pause = FIRST_PAUSE;
    // On a slow line one large event can take longer to arrive.
    let patience = SILENCE;
    while (!end.aborted) {
      const attempt = new AbortController();
      const { signal } = attempt;
      let heard = Date.now();
      // Over HTTP/1.1 all of a browser's pages share six connections. The desktop app has one page.
      const isUnwanted = (): boolean =>
        end.aborted || (document.hidden && !follower.needsEvents() && !("casDesktop" in window));
      const look = (): void => {
        const isSilent = Date.now() - heard > patience;
        if (isSilent) patience *= 2;
        if (isSilent || isUnwanted()) attempt.abort();
      };
      const looking = setInterval(look, LOOK_INTERVAL);
      end.addEventListener("abort", look, { signal });
      try {
        const [{ context }, after] = [follower, this.cursor];
        // A restarted backend has forgotten a session in which nothing had happened yet.
        if (mayChange()) await workbench.openSession({ context, create: true }, { signal });
        for await (const event of workbench.watch(
          { context, after, heartbeat: true, patches: true },
          { signal },
        )) {
          [heard, pause] = [Date.now(), FIRST_PAUSE];
          follower.onConnection(undefined);
          // An event with a number moves the cursor, even if it has neither patches nor an update.
          const isHeartbeat = event.seq === 0n && event.update.case === undefined;
          if (isHeartbeat) continue;
          patience = SILENCE;
          const epoch =
            event.update.case === "snapshot" ? event.update.value.epoch : this.cursor?.epoch;
          this.cursor = { epoch: epoch ?? 0n, seq: event.seq };
          follower.onEvent(event);
          this.signals.dispatchEvent(new Event("event"));
        }
      } catch (cause) {
        if (!isUnwanted()) follower.onConnection(failure(cause));
      }
      clearInterval(looking);
      attempt.abort();
      do await this.rest(pause, "wake");
      while (isUnwanted() && !end.aborted);
      pause = Math.min(pause * 2, LONGEST_PAUSE);
    }
  }

  /**
   * Waits for `millis`, or until `signal` fires, the page's visibility changes or the network is
   * back.
   */
  private rest(millis: number, signal: "event" | "wake"): Promise<void> {
    const over = new AbortController();
    return new Promise<void>((resolve) => {
      const wake = (): void => resolve();
      setTimeout(wake, millis);
      this.signals.addEventListener(signal, wake, { signal: over.signal });
      document.addEventListener("visibilitychange", wake, { signal: over.signal });
      addEventListener("online", wake, { signal: over.signal });
    }).finally(() => over.abort());
  }
}
