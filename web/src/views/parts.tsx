// Small pieces that several views have.

import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { render } from "../markdown";
import { visible } from "../screen";

/** A longer text is shown as it is, since laying it out would take seconds. */
const MOST_MARKDOWN = 300_000;
const MOST_DIFF_LINES = 5000;
const HEADER = /^(---|\+\+\+) /;
/** How near the end counts as at it, in pixels. */
const NEAR = 40;

export function Markdown({
  text,
  onToggle,
}: {
  text: string;
  onToggle?: (line: number) => void;
}): JSX.Element {
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const boxes = (): HTMLElement[] => [...(host.current?.querySelectorAll("input") ?? [])];
    const focused = boxes().findIndex((box) => box === document.activeElement);
    const whole = (): Node => Object.assign(document.createElement("pre"), { textContent: text });
    host.current?.replaceChildren(text.length > MOST_MARKDOWN ? whole() : render(text, onToggle));
    boxes()[focused]?.focus();
  }, [text]);
  return <div class="markdown" ref={host} />;
}

export function UnifiedDiff({ text }: { text: string }): JSX.Element {
  const tones: Record<string, string> = { "+": "added", "-": "removed", " ": "" };
  const lines = visible(text).trimEnd().split("\n");
  const rest = lines.splice(MOST_DIFF_LINES).join("\n");
  return (
    <pre class="diff">
      {lines.map((line, at) => (
        <div class={(at < 2 && HEADER.test(line) ? undefined : tones[line.charAt(0)]) ?? "muted"}>
          {line || " "}
        </div>
      ))}
      {rest}
    </pre>
  );
}

/** It stays at its end as it grows, unless the user has scrolled away from there. */
export function Following({
  children,
  since,
  ...rest
}: {
  children: ComponentChildren;
  /** When this changes, it goes to its end again. */
  since?: number;
  class: string;
  "aria-label": string;
}): JSX.Element {
  const [host, follows] = [useRef<HTMLElement>(null), useRef(true)];
  useLayoutEffect(() => void (follows.current = true), [since]);
  useLayoutEffect(() => {
    if (follows.current) host.current?.scrollTo(0, host.current.scrollHeight);
  });
  const onScroll = (): void => {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = host.current ?? {};
    follows.current = scrollHeight - scrollTop - clientHeight < NEAR;
  };
  return (
    <section {...rest} ref={host} tabIndex={0} onScroll={onScroll}>
      {children}
    </section>
  );
}
