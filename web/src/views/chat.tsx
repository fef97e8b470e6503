import type { JSX } from "preact";
import { useEffect, useMemo } from "preact/hooks";

import { Role } from "../../generated/cas_pb";
import { mayChange } from "../access";
import type { Entry } from "../chat";
import type { Session } from "../session";
import { Following, Markdown, UnifiedDiff } from "./parts";
import { WaitingView } from "./waiting";

/** Matches the terminal escape sequences with which programs colour their output. */
const ESCAPES = new RegExp(`${String.fromCharCode(0x1b)}\\[[0-9;?]*[A-Za-z]`, "g");
/** How many of its last lines a running call shows. */
const LIVE_LINES = 10;

export function ChatView({ session }: { session: Session }): JSX.Element {
  const { chat, waiting, outbox, turn, question, jobs, isLoaded } = session;
  const job = jobs.at(-1);
  useEffect(() => {
    if (session.sought === undefined || !isLoaded) return;
    const found = document.getElementById(`message-${session.sought}`);
    session.sought = undefined;
    if (found) found.scrollIntoView();
    else session.say("That message is further back than the chat shows");
  });
  return (
    <Following since={outbox.count} class="chat" aria-label="Chat">
      {isLoaded &&
        mayChange() &&
        chat.blocks.size + waiting.messages.length + outbox.messages.length === 0 && (
          <div class="welcome muted">
            <p>Ask in plain words, and the result lands in a tab.</p>
            <p>
              “Write a project proposal”, “make a packing list”, or <kbd>/</kbd> for commands.
            </p>
          </div>
        )}
      <div role="log" aria-busy={turn !== undefined}>
        {[...chat.blocks].map(([request, entries]) => (
          <article key={request} id={`message-${request}`}>
            {entries.map((entry) => (
              <Line {...entry} />
            ))}
          </article>
        ))}
      </div>
      {(job ?? (turn && !question)) && (
        <p class="working muted">
          {job?.label ?? (turn?.intent === "run" ? "Running" : "Working")}
          {job && job.total > 0n && <progress value={Number(job.done)} max={Number(job.total)} />}
        </p>
      )}
      <WaitingView session={session} />
    </Following>
  );
}

/** One chat message. It is rendered again only when it changes. */
function Line({ role, text, isRunning = false }: Entry): JSX.Element {
  return useMemo(() => line(role, text.trimEnd(), isRunning), [role, text, isRunning]);
}

function line(role: Role, text: string, isRunning: boolean): JSX.Element {
  switch (role) {
    case Role.USER:
      return <p class="user">{text}</p>;
    case Role.ASSISTANT:
    case Role.COMMAND:
      return <Markdown text={text} />;
    case Role.REASONING:
      return (
        <details class="muted">
          <summary>Thinking</summary>
          <p>{text}</p>
        </details>
      );
    case Role.OUTPUT:
      return <pre>{text.replace(ESCAPES, "")}</pre>;
    case Role.DIFF:
      return <UnifiedDiff text={text} />;
    case Role.CALL:
    case Role.FAILED_CALL: {
      const [title, ...result] = text.replace(ESCAPES, "").split("\n");
      const hasFailed = role === Role.FAILED_CALL;
      return (
        <details class={hasFailed ? "call error" : "call"} open={isRunning || hasFailed}>
          <summary>
            {title}
            {isRunning && " …"}
          </summary>
          {result.length > 0 && <pre>{result.slice(isRunning ? -LIVE_LINES : 0).join("\n")}</pre>}
        </details>
      );
    }
    case Role.UNFINISHED:
      return <p class="muted">{text} [incomplete]</p>;
    default:
      // Columns.
      if (/\S {2,}\S/.test(text)) return <pre class="table">{linked(text)}</pre>;
      return <p class={Role[role].toLowerCase()}>{linked(text)}</p>;
  }
}

function linked(text: string): (string | JSX.Element)[] {
  return text.split(/(https?:\/\/\S+\/share\/[0-9a-f]+)/).map((part, at) =>
    at % 2 === 0 ? (
      part
    ) : (
      <a href={part} target="_blank" rel="noopener noreferrer">
        {part}
      </a>
    ),
  );
}
