// The page's layout: the header, the chat and the tabs, or the sign-in form and connection status.

import type { JSX } from "preact";
import { useEffect } from "preact/hooks";

import type { Page } from "../page";
import { redraw } from "../screen";
import type { Session } from "../session";
import { ChatView } from "./chat";
import { Composer } from "./composer";
import { GoalsButton, GoalsView } from "./goals";
import { PluginPanes, PluginStatus, PluginToast } from "./plugins";
import { QuestionView } from "./question";
import { Sessions } from "./sessions";
import { Tabs } from "./tabs";

export function App({ page }: { page: Page }): JSX.Element {
  const { session } = page;
  if (page.needsToken) return <SignIn page={page} />;
  if (!session)
    return (
      <main class="centre" aria-live="polite">
        {page.trouble?.text ?? "Connecting…"}
      </main>
    );
  return <Workbench key={session.context.session} page={page} session={session} />;
}

function SignIn({ page }: { page: Page }): JSX.Element {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    void page.signIn(String(new FormData(event.target as HTMLFormElement).get("token")));
  };
  const trouble = (page.trouble ?? page.session?.trouble)?.text;
  return (
    <main class="centre">
      <form class="sign-in" onSubmit={submit}>
        <img src="/icon.svg" alt="" width="56" height="56" />
        <h1>cas</h1>
        <label for="token">
          Paste the link that <code>cas web</code> prints, or its token.
        </label>
        <input id="token" name="token" type="password" aria-label="Token" required autofocus />
        <button class="primary">Sign in</button>
        <p class="error" role="alert">
          {trouble}
        </p>
      </form>
    </main>
  );
}

function Workbench({ page, session }: { page: Page; session: Session }): JSX.Element {
  const { context, model, question, side, trouble, panes } = session;
  const turnTo = (side: Session["side"]): void => {
    session.side = side;
    redraw();
  };
  const showSessions = (): void => {
    page.showsSessions = true;
    redraw();
  };
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const jump = ({ Digit1: "chat", Digit2: "tabs" } as const)[event.code as string];
      if (jump && event.altKey && event.shiftKey) {
        turnTo(jump);
        const target = jump === "chat" ? "#message" : "[role=tab][aria-selected=true]";
        requestAnimationFrame(() => document.querySelector<HTMLElement>(target)?.focus());
      } else if (event.key === "k" && (event.ctrlKey || event.metaKey) && !event.defaultPrevented) {
        showSessions();
      } else if (!session.plugins.takeKey(event)) return;
      event.preventDefault();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  const folder = context.directory.split(/[/\\]/).findLast(Boolean) ?? "/";
  useEffect(() => void (document.title = `${question ? "(?) " : ""}${folder} · cas`));
  return (
    <div class={`app shows-${side}`}>
      <header>
        <button
          class="place"
          aria-label="Sessions"
          title="Sessions (Ctrl+K)"
          onClick={showSessions}
        >
          <img src="/icon.svg" alt="" width="22" height="22" />
          <span>{folder}</span>
          <span class="muted">▾</span>
        </button>
        <span class="facts muted">{model && `${model.provider} ${model.model}`}</span>
        <GoalsButton session={session} />
        <nav class="switch sides" aria-label="Side">
          <button aria-pressed={side === "chat"} onClick={() => turnTo("chat")}>
            Chat
          </button>
          <button aria-pressed={side === "tabs"} onClick={() => turnTo("tabs")}>
            Tabs{panes.keys.length > 0 && <span class="muted"> {panes.keys.length}</span>}
          </button>
        </nav>
      </header>
      {trouble && (
        <div class="trouble" role="alert">
          {trouble.text}{" "}
          {trouble.code === "version" ? (
            <button onClick={() => location.reload()}>Reload</button>
          ) : (
            "Reconnecting…"
          )}
        </div>
      )}
      <PluginPanes session={session} />
      <ChatView session={session} />
      <footer>
        {question && <QuestionView key={question.asked.id} session={session} question={question} />}
        <Composer page={page} session={session} />
      </footer>
      <Tabs session={session} />
      <PluginStatus session={session} />
      <PluginToast session={session} />
      <div class="toast" role="status">
        {session.toast}
      </div>
      {session.goals.isShown && <GoalsView page={page} session={session} />}
      {page.showsSessions && <Sessions page={page} session={session} />}
    </div>
  );
}
