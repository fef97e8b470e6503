// A hook with which a view reads data from the backend, and reads it again after an outage.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

import { type Failure, failure } from "../backend";
import type { Context, Session } from "../session";

const RETRY_DELAY = 2000;

export interface Reply<T> {
  /** The latest reply. It is kept while the backend is out of reach. */
  value?: T;
  trouble?: Failure;
}

/**
 * Makes a call that changes nothing, after `delay` milliseconds. It is made again when `key`
 * changes, when the connection is back, and for as long as it gets no reply.
 */
export function useReply<T>(
  session: Session,
  call: (context: Context, signal: AbortSignal) => Promise<T>,
  key: unknown,
  delay = 0,
): Reply<T> {
  const [reply, setReply] = useState<Reply<T>>({});
  useEffect(() => {
    const stale = new AbortController();
    const ask = async (): Promise<void> => {
      try {
        const value = await call(session.context, stale.signal);
        if (!stale.signal.aborted) setReply({ value });
      } catch (cause) {
        if (stale.signal.aborted) return;
        const trouble = failure(cause);
        const isOutage = trouble.code === undefined;
        setReply(({ value }) => ({ value: isOutage ? value : undefined, trouble }));
        if (isOutage) timer = setTimeout(ask, RETRY_DELAY);
      }
    };
    let timer = setTimeout(ask, delay);
    return () => (clearTimeout(timer), stale.abort());
  }, [key, session.trouble === undefined]);
  return reply;
}

/** Says why a list is empty or out of date. */
export function ReplyTrouble({ trouble }: { trouble?: Failure }): JSX.Element | null {
  if (!trouble) return null;
  if (trouble.code !== undefined) return <p class="error">{trouble.text}</p>;
  return <p class="muted">Waiting for the backend…</p>;
}
