// Following, answering, stopping and adding goals.

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { type Goal, GoalStatus, type Item, ItemKind } from "../../generated/cas_pb";
import { mayAnswer, mayChange } from "../access";
import { failure, requestId, workbench } from "../backend";
import { hasEnded, openGates, statusWord } from "../goals";
import type { Page } from "../page";
import { SETTLING_TIME } from "../question";
import { redraw, visible } from "../screen";
import type { Context, Session } from "../session";

/** Makes a call, and returns whether it worked. Calls with the same `what` count as repeats. */
type Ask = (what: string, call: (context: Context) => Promise<unknown>) => Promise<boolean>;

/**
 * The text in each of the dialog's fields. It is kept when the dialog closes or the session
 * changes.
 */
const drafts = new Map<string, string>();

export function GoalsButton({ session: { goals } }: { session: Session }): JSX.Element {
  const [waiting, { ended }] = [goals.all.flatMap(openGates).length, goals];
  const name = ["Goals", waiting && `${waiting} waiting`, ended && `${ended} ended`];
  const show = (): void => {
    [goals.isShown, goals.ended] = [true, 0];
    redraw();
  };
  return (
    <button class="to-goals" aria-label={name.filter(Boolean).join(", ")} onClick={show}>
      Goals
      {waiting > 0 && <span class="badge">{waiting}</span>}
      {ended > 0 && <span class="badge ended" />}
    </button>
  );
}

export function GoalsView({ page, session }: { page: Page; session: Session }): JSX.Element {
  const { goals } = session;
  const dialog = useRef<HTMLDialogElement>(null);
  const [error, setError] = useState<string>();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();

  const [pending] = useState(() => new Set<string>());
  // A call that may or may not have arrived keeps its id, so that it acts once.
  const unconfirmed = useRef<{ what: string; id: bigint } | undefined>(undefined);
  const ask: Ask = async (what, call) => {
    if (pending.has(what)) return false;
    const id = unconfirmed.current?.what === what ? unconfirmed.current.id : requestId();
    pending.add(what);
    setError(undefined);
    const refusal = await call({ ...session.context, requestId: id }).then(
      () => undefined,
      failure,
    );
    pending.delete(what);
    unconfirmed.current = refusal && refusal.code === undefined ? { what, id } : undefined;
    if (refusal && !goals.isShown) session.say(refusal.text);
    else if (refusal) setError(refusal.text);
    return refusal === undefined;
  };
  /** Switches to a session and returns it. If that fails, it shows why and returns `undefined`. */
  const open = async (id: string, directory: string): Promise<Session | undefined> => {
    const shown = await session.act(() => page.open(id, directory).then(() => page.session));
    if (shown) close();
    else setError(session.toast);
    return shown;
  };
  const showResults = async ({ id, session: home, directory, tab }: Goal): Promise<void> => {
    const context = { session: home };
    const refusal = await workbench.listVersions({ context, tab }).then(() => undefined, failure);
    if (refusal) {
      const hasNone = refusal.code === "tab-exists" || refusal.code === "no-session";
      return setError(hasNone ? `Goal g${id} has no results to show.` : refusal.text);
    }
    await (await open(home, directory))?.showTab(tab);
  };
  const showTranscript = async ({ transcript, directory }: Goal): Promise<void> => {
    const shown = await open(transcript, directory);
    if (shown) shown.side = "chat";
    redraw();
  };
  const add = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    const [objective, verify] = [typed("objective"), typed("verify")];
    const goal = { objective, checks: verify === "" ? undefined : { verify } };
    if (!(await ask(JSON.stringify(goal), (context) => workbench.addGoal({ context, goal }))))
      return;
    forget("objective", objective);
    forget("verify", verify);
  };

  // Those that wait come first, but none changes its place while the dialog is open.
  const [order] = useState(() => new Set<bigint>());
  const rank = (goal: Goal): number => (hasEnded(goal) ? 2 : openGates(goal).length > 0 ? 0 : 1);
  goals.all.toSorted((a, b) => rank(a) - rank(b)).forEach(({ id }) => order.add(id));
  const listed = [...order].flatMap((id) => goals.all.find((goal) => goal.id === id) ?? []);

  return (
    <dialog
      ref={dialog}
      class="goals"
      aria-label="Goals"
      onClose={() => ((goals.isShown = false), redraw())}
      onClick={(event) => event.target === dialog.current && close()}
    >
      <div class="row">
        <h2 class="grow">Goals</h2>
        <button onClick={close}>Close</button>
      </div>
      <div class="listed">
        {listed.length === 0 && <p class="muted">No goals to show.</p>}
        {listed.map((goal) => (
          <GoalView
            key={String(goal.id)}
            goal={goal}
            ask={ask}
            showResults={showResults}
            showTranscript={showTranscript}
          />
        ))}
      </div>
      {error !== undefined && (
        <p class="error" role="alert">
          {error}
        </p>
      )}
      {mayChange() && (
        <form class="row" onSubmit={add}>
          <Field draft="objective" label="Objective" hint="Objective" required />
          <Field draft="verify" label="Verify command" hint="Verify command, if any" isCode />
          <button class="primary">Add goal</button>
        </form>
      )}
    </dialog>
  );
}

function GoalView({
  goal,
  ask,
  showResults,
  showTranscript,
}: {
  goal: Goal;
  ask: Ask;
  showResults: (goal: Goal) => void;
  showTranscript: (goal: Goal) => void;
}): JSX.Element {
  const { id, items } = goal;
  const host = useRef<HTMLElement>(null);
  const [isCancelling, setCancelling] = useState(false);
  const todos = items.filter(({ kind }) => kind === ItemKind.TODO);
  const closed = todos.filter(({ state }) => state === "done" || state === "skipped").length;
  const isPaused = goal.status === GoalStatus.PAUSED;
  // The focus must not go with a control that is about to.
  const holdFocus = (): void => host.current?.focus({ preventScroll: true });
  const order = (method: "pauseGoal" | "resumeGoal" | "cancelGoal"): void =>
    void ask(`${method} ${id}`, (context) => workbench[method]({ context, goal: id }));
  const cancel = (): void => {
    if (!isCancelling) return setCancelling(true);
    setCancelling(false);
    holdFocus();
    order("cancelGoal");
  };
  const answer = async (gate: bigint, words: string): Promise<boolean> => {
    const control = document.activeElement as HTMLElement | null;
    holdFocus();
    const isTaken = await ask(`answer ${id}.${gate} ${words}`, (context) =>
      workbench.answerGate({ context, goal: id, gate, words }),
    );
    if (!isTaken && document.activeElement === host.current) control?.focus();
    return isTaken;
  };
  return (
    <article ref={host} aria-label={`g${id}`} tabIndex={-1}>
      <h3>
        g{id} <span class={`status is-${statusWord(goal)}`}>{statusWord(goal)}</span>
      </h3>
      <p>{visible(goal.objective)}</p>
      <p class="muted">{visible(goal.why)}</p>
      {openGates(goal).map((gate) => {
        const name = `g${id}.${gate.number}`;
        return <Gate key={name} name={name} gate={gate} answer={answer} />;
      })}
      <div class="row">
        <progress class="grow" aria-label="Todos" value={closed} max={todos.length || 1} />
        <small>{`${closed} of ${todos.length} todos`}</small>
      </div>
      <small class="muted">{spend(goal)}</small>
      <details>
        <summary>Items</summary>
        {items.map(({ number, state, kind, text, note }) => (
          <div key={String(number)}>
            <p>
              {`${number}. `}
              <span class={`status is-${state}`}>{state}</span>
              {` ${ItemKind[kind]?.toLowerCase() ?? "item"}: ${visible(text)}`}
            </p>
            {note.trim() !== "" && <pre>{visible(note.trimEnd())}</pre>}
          </div>
        ))}
      </details>
      <div class="row">
        <button onClick={() => showResults(goal)}>Results</button>
        <button onClick={() => showTranscript(goal)}>Transcript</button>
        {!hasEnded(goal) && mayChange() && (
          <>
            <button onClick={() => order(isPaused ? "resumeGoal" : "pauseGoal")}>
              {isPaused ? "Resume" : "Pause"}
            </button>
            <button
              class={isCancelling ? "error" : ""}
              onClick={cancel}
              onBlur={() => setCancelling(false)}
            >
              {isCancelling ? "Really cancel" : "Cancel goal"}
            </button>
          </>
        )}
      </div>
    </article>
  );
}

/**
 * A gate's question and its answers. The text is never cut short, so the user has to scroll past
 * all of it to reach the buttons.
 */
function Gate({
  name,
  gate: { number, text, options },
  answer,
}: {
  name: string;
  gate: Item;
  answer: (gate: bigint, words: string) => Promise<boolean>;
}): JSX.Element {
  const [isNew, setNew] = useState(true);
  useEffect(() => void setTimeout(() => setNew(false), SETTLING_TIME), []);
  const submit = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    const words = typed(name);
    if (words !== "" && (await answer(number, words))) forget(name, words);
  };
  return (
    <div class="question" role="group" aria-label={`Gate ${name}`}>
      <p>{name} waits for an answer</p>
      <pre>{visible(text)}</pre>
      {mayAnswer() && (
        <form class="row" onSubmit={submit}>
          {options.map((word) => (
            <button type="button" disabled={isNew} onClick={() => answer(number, word)}>
              {visible(word)}
            </button>
          ))}
          <Field draft={name} label="Answer" hint="Answer, then Enter" />
        </form>
      )}
    </div>
  );
}

function Field({
  draft,
  label,
  hint,
  required,
  isCode,
}: {
  draft: string;
  label: string;
  hint: string;
  required?: boolean;
  isCode?: boolean;
}): JSX.Element {
  return (
    <input
      aria-label={label}
      placeholder={hint}
      required={required}
      autocapitalize={isCode ? "off" : undefined}
      spellcheck={!isCode}
      value={drafts.get(draft) ?? ""}
      onInput={(event) => (drafts.set(draft, event.currentTarget.value), redraw())}
    />
  );
}

function typed(draft: string): string {
  return drafts.get(draft)?.trim() ?? "";
}

/** Clears a field after its text was sent, unless the user has changed the text since. */
function forget(draft: string, sent: string): void {
  if (typed(draft) === sent) drafts.delete(draft);
  redraw();
}

function spend({ turns, tokens, seconds, budget }: Goal): string {
  const share = (used: bigint, most = 0n): string =>
    `${used.toLocaleString()} of ${most.toLocaleString()}`;
  return [
    `${share(turns, budget?.turns)} turns`,
    `${share(tokens, budget?.tokens)} tokens`,
    `${share(seconds / 60n, (budget?.seconds ?? 0n) / 60n)} minutes`,
  ].join(", ");
}
