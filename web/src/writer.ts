// The random number that tells this browser tab from every other. It survives a reload.

import { requestId } from "./backend";

const KEY = "cas-writer";
/** How long a reloaded page waits for the page before it to release its lock, in milliseconds. */
const HANDOVER_TIME = 1000;

/** Zero until `writerIsReady` resolves. */
export let writer = 0n;
export const writerIsReady = claim();

/** Returns the writers of all the tabs that are open in this browser, this one included. */
export async function openWriters(): Promise<string[]> {
  const { held = [] } = await navigator.locks.query();
  const names = held.map(({ name = "" }) => name.split(":"));
  return names.flatMap(([key, id]) => (key === KEY && id !== undefined ? [id] : []));
}

/**
 * Sets `writer`. A duplicated tab gets a copy of `sessionStorage`, so a lock decides which tab
 * keeps the saved number.
 */
async function claim(): Promise<void> {
  let id = sessionStorage.getItem(KEY);
  while (id == null || !(await lock(id))) id = String(requestId());
  sessionStorage.setItem(KEY, id);
  writer = BigInt(id);
}

/** Holds the lock for as long as the page lives. Returns false if another page has it. */
function lock(id: string): Promise<boolean> {
  return new Promise((resolve) => {
    const hold = (): Promise<never> => (resolve(true), new Promise(() => undefined));
    const signal = AbortSignal.timeout(HANDOVER_TIME);
    navigator.locks.request(`${KEY}:${id}`, { signal }, hold).catch(() => resolve(false));
  });
}
