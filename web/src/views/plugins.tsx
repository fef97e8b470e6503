// Draws plugins' panes, status items and notifications. Each bears its plugin's name.

import type { JSX } from "preact";

import { StatusTone } from "../../generated/cas_pb";
import { askPermission } from "../notifications";
import { pluginLabel } from "../plugins";
import { visible } from "../screen";
import type { Session } from "../session";
import { WidgetView } from "./widgets";

function PluginName({ plugin }: { plugin: string }): JSX.Element {
  return <bdi class="plugin-name">{pluginLabel(plugin)}</bdi>;
}

/** The panes are above the chat, far from a question, which is below it. */
export function PluginPanes({ session }: { session: Session }): JSX.Element | null {
  const panes = session.plugins.screen?.panes ?? [];
  if (panes.length === 0) return null;
  return (
    <aside class="plugin-panes" aria-label="Plugin panes" tabIndex={0}>
      {panes.map(({ plugin, id, title, widgets }) => (
        <details key={`${plugin} ${id}`} open>
          <summary>
            <PluginName plugin={plugin} /> {visible(title)}
          </summary>
          <div class="widgets">
            {widgets.map((widget) => (
              <WidgetView session={session} widget={widget} />
            ))}
          </div>
        </details>
      ))}
    </aside>
  );
}

/** Shows the model, and then the plugins' status items. */
export function StatusLine({ session }: { session: Session }): JSX.Element | null {
  const { model, notifications } = session;
  const items = session.plugins.screen?.status ?? [];
  if (!model && items.length === 0 && !notifications.mayAskPermission) return null;
  return (
    <aside class="plugin-status" aria-label="Status">
      {model && <span class="muted">{visible(`${model.provider} ${model.model}`)}</span>}
      {items.map(({ plugin, id, text, tone }) => (
        <span key={`${plugin} ${id}`} data-tone={StatusTone[tone].toLowerCase()}>
          <PluginName plugin={plugin} /> {visible(text)}
        </span>
      ))}
      {notifications.mayAskPermission && (
        <button class="quiet" onClick={askPermission}>
          Allow notifications
        </button>
      )}
    </aside>
  );
}

/** It is apart from the page's own toast, so that a plugin cannot replace an error. */
export function PluginToast({ session }: { session: Session }): JSX.Element {
  const { toast } = session.notifications;
  return (
    <div class="plugin-toast" aria-live="polite">
      {toast && (
        <p>
          <PluginName plugin={toast.plugin} /> {visible(toast.text)}
        </p>
      )}
    </div>
  );
}
