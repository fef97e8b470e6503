// Signing in and pairing, and what a limited device has in place of the message field.

import type { JSX } from "preact";

import { access, mayAnswer } from "../access";
import { workbench } from "../backend";
import type { Page } from "../page";
import type { Session } from "../session";
import { Logo } from "./logo";

const SIGNED_OUT = "You have been signed out, because your token was revoked or replaced.";

export function SignIn({ page }: { page: Page }): JSX.Element {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    void page.signIn(String(new FormData(event.target as HTMLFormElement).get("token")));
  };
  return (
    <main class="centre">
      <form class="sign-in" onSubmit={submit}>
        <Logo size={56} />
        <h1>cas</h1>
        <label for="token">
          Paste the link that <code>cas web</code> or <code>cas pair</code> prints, or a token.
        </label>
        <input id="token" name="token" type="password" aria-label="Token" required autofocus />
        <button class="primary">Sign in</button>
        <p class="error" role="alert">
          {page.refusal ?? (page.isTokenRefused && SIGNED_OUT)}
        </p>
      </form>
    </main>
  );
}

export function ConfirmPairing({ page }: { page: Page }): JSX.Element {
  return (
    <main class="centre">
      <div class="sign-in">
        <Logo size={56} />
        <h1>Pair this browser?</h1>
        <p>
          It is already signed in, with {access} access. Pairing replaces that with the link’s
          access, which may be less.
        </p>
        <button class="primary" onClick={() => page.answerPairing(false)}>
          Keep {access} access
        </button>
        <button onClick={() => page.answerPairing(true)}>Pair anyway</button>
      </div>
    </main>
  );
}

export function LimitedAccess({ session }: { session: Session }): JSX.Element {
  const stop = (): void => void session.call((context) => workbench.cancel({ context }));
  return (
    <div class="limited row">
      <span class="grow muted">
        {mayAnswer() ? (
          <>
            <b>Read and approve.</b> This device cannot send or edit.
          </>
        ) : (
          <>
            <b>Read-only.</b> This device cannot change anything.
          </>
        )}
      </span>
      {mayAnswer() && session.isBusy() && <button onClick={stop}>Stop</button>}
    </div>
  );
}
