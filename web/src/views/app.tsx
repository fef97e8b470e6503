// The page's layout: the header, the chat and the tabs, or the sign-in form and connection status.

import type { JSX } from "preact";
import { useEffect } from "preact/hooks";

import { access, mayChange } from "../access";
import type { Page } from "../page";
import type { Review } from "../proposal";
import { redraw } from "../screen";
import type { Session } from "../session";
import { accept } from "../submit";
import { ConfirmPairing, LimitedAccess, SignIn } from "./access";
import { ChatView } from "./chat";
import { Composer } from "./composer";
import { GoalsButton, GoalsView } from "./goals";
import { Logo } from "./logo";
import { PluginPanes, PluginToast, StatusLine } from "./plugins";
import { ProposalView } from "./proposal";
import { QuestionView } from "./question";
import { Sessions } from "./sessions";
import { Tabs } from "./tabs";

export function App({ page }: { page: Page }): JSX.Element {
  const { session } = page;
  if (page.needsToken) return <SignIn page={page} />;
  if (page.offeredCode !== undefined) return <ConfirmPairing page={page} />;
  if (!session)
    return (
      <main class="centre" aria-live="polite">
        <div>
          <Notice page={page} />
          {page.trouble?.text ?? "Connecting…"}
        </div>
      </main>
    );
  return <Workbench key={`${access} ${session.context.session}`} page={page} session={session} />;
}

function Notice({ page }: { page: Page }): JSX.Element | null {
  if (page.notice === undefined) return null;
  return (
    <div class="trouble row" role="alert">
      <span class="grow">{page.notice}</span>
      <button onClick={() => ((page.notice = undefined), redraw())}>Dismiss</button>
    </div>
  );
}

/** The key is Ctrl+Y, or Ctrl+Enter while the editor is open, where Ctrl+Y means redo. */
function isAcceptKey(event: KeyboardEvent, { editor }: Review): boolean {
  const { key, ctrlKey, altKey, shiftKey, defaultPrevented } = event;
  if (defaultPrevented || document.querySelector("dialog[open]")) return false;
  // Enter after a reason refuses the change.
  if (editor && event.target instanceof HTMLInputElement) return false;
  return ctrlKey && !altKey && !shiftKey && key.toLowerCase() === (editor ? "enter" : "y");
}

function Workbench({ page, session }: { page: Page; session: Session }): JSX.Element {
  const { folder, question, side, trouble, panes } = session;
  const review = question?.review?.isShown ? question.review : undefined;
  const turnTo = (side: Session["side"]): void => {
    session.side = side;
    redraw();
  };
  const sideButton = (own: Session["side"]): JSX.IntrinsicElements["button"] => ({
    "aria-pressed": side === own && !review,
    onClick: () => (review?.show(false), turnTo(own)),
  });
  const showSessions = (): void => {
    page.showsSessions = true;
    redraw();
  };
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const jump = ({ Digit1: "chat", Digit2: "tabs" } as const)[event.code as string];
      if (jump && event.altKey && event.shiftKey) {
        turnTo(jump);
        const wide = session.question?.review?.isShown
          ? ".proposed, .proposal .cm-content"
          : "[role=tab][aria-selected=true]";
        const target = jump === "chat" ? "#message" : wide;
        requestAnimationFrame(() => document.querySelector<HTMLElement>(target)?.focus());
      } else if (event.key === "k" && (event.ctrlKey || event.metaKey) && !event.defaultPrevented) {
        showSessions();
      } else if (session.question?.review?.isShown && isAcceptKey(event, session.question.review)) {
        if (!event.repeat) accept(session);
      } else if (!session.plugins.takeKey(event)) return;
      event.preventDefault();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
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
          <Logo size={22} />
          <span>{folder}</span>
          <span class="muted">▾</span>
        </button>
        <GoalsButton session={session} />
        <nav class="switch sides" aria-label="Side">
          <button {...sideButton("chat")}>Chat</button>
          <button {...sideButton("tabs")}>
            Tabs{panes.keys.length > 0 && <span class="muted"> {panes.keys.length}</span>}
          </button>
        </nav>
      </header>
      <div class="troubles">
        <Notice page={page} />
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
      </div>
      <PluginPanes session={session} />
      <ChatView session={session} />
      <footer>
        {question && <QuestionView key={question.asked.id} session={session} question={question} />}
        {mayChange() ? (
          <Composer page={page} session={session} />
        ) : (
          <LimitedAccess session={session} />
        )}
      </footer>
      <Tabs session={session} />
      {review && <ProposalView key={question?.asked.id} session={session} review={review} />}
      <StatusLine session={session} />
      <PluginToast session={session} />
      <div class="toast" role="status">
        {session.toast}
      </div>
      {session.goals.isShown && <GoalsView page={page} session={session} />}
      {page.showsSessions && <Sessions page={page} session={session} />}
    </div>
  );
}
