// The messages that have not begun: those in the engine's list, and those on their way there.

import type { JSX } from "preact";

import type { WaitingMessage } from "../../generated/cas_pb";
import { mayAnswer, mayChange } from "../access";
import { redraw } from "../screen";
import type { Session } from "../session";

export function WaitingView({ session }: { session: Session }): JSX.Element {
  const { waiting, outbox } = session;
  const onClick = (action: () => void) => (): void => (action(), redraw());
  const putBack = (message: WaitingMessage): void => {
    waiting.putBack([message]);
    document.getElementById("message")?.focus();
  };
  return (
    <>
      {waiting.messages.map((message) => (
        <div key={message.request} class={message.isHeld ? "waiting held" : "waiting"}>
          <p class="user">{message.text}</p>
          <div class="row">
            <small>{message.isHeld ? "Not sent" : "Waiting"}</small>
            {mayChange() && (
              <button class="quiet" onClick={onClick(() => putBack(message))}>
                Put back in the field
              </button>
            )}
            {(message.isHeld ? mayChange() : mayAnswer()) && (
              <button class="quiet" onClick={onClick(() => void waiting.remove(message.request))}>
                Drop
              </button>
            )}
          </div>
        </div>
      ))}
      {outbox.messages
        .filter(({ id }) => !session.hasMessage(id))
        .map(({ id, text }) => (
          <div key={id} class="waiting">
            <p class="user">{text}</p>
            <div class="row">
              <small>Sending…</small>
            </div>
          </div>
        ))}
    </>
  );
}
