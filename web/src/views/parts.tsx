// Small components that several views share.

import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { render } from "../markdown";
import { visible } from "../screen";

/** Longer text is shown unformatted, since rendering it as Markdown would take seconds. */
const MOST_MARKDOWN = 300_000;
const MOST_DIFF_LINES = 5000;
const HEADER = /^(---|\+\+\+) /;
/** A view within this many pixels of its end counts as scrolled to the end. */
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

/** Whether the user can see the end of an element that scrolls. */
export function isAtEnd(element: HTMLElement | null): boolean {
  return element != null && element.scrollHeight - element.scrollTop - element.clientHeight < 4;
}

/** A section that stays scrolled to its end as it grows, unless the user has scrolled up. */
export function Following({
  children,
  since,
  ...rest
}: {
  children: ComponentChildren;
  /** Whenever this value changes, the section scrolls to its end again. */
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
