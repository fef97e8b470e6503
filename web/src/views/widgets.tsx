// Draws one widget of a plugin's pane. Only the Markdown widget gives its text any format.

import type { JSX } from "preact";

import type * as wire from "../../generated/cas_pb";
import { ListMark } from "../../generated/cas_pb";
import { mayChange } from "../access";
import { visible } from "../screen";
import type { Session } from "../session";
import { Markdown, UnifiedDiff } from "./parts";

const MARKS: Record<ListMark, { sign: string; meaning: string }> = {
  [ListMark.UNSPECIFIED]: { sign: "•", meaning: "item" },
  [ListMark.BULLET]: { sign: "•", meaning: "item" },
  [ListMark.TODO]: { sign: "○", meaning: "to do" },
  [ListMark.ACTIVE]: { sign: "◐", meaning: "active" },
  [ListMark.DONE]: { sign: "✓", meaning: "done" },
};

export function WidgetView({
  session,
  widget: { of },
}: {
  session: Session;
  widget: wire.Widget;
}): JSX.Element | null {
  switch (of.case) {
    case "markdown":
      return <Markdown text={of.value.text} />;
    case "list":
      return <List items={of.value.items} />;
    case "table":
      return <Table table={of.value} />;
    case "diff":
      return <UnifiedDiff text={of.value.text} />;
    case "progress":
      return <Progress progress={of.value} />;
    case "buttons":
      return mayChange() ? <Buttons session={session} buttons={of.value.buttons} /> : null;
    default:
      return null;
  }
}

function List({ items }: { items: wire.ListItem[] }): JSX.Element {
  return (
    <ul class="marked">
      {items.map(({ text, mark }) => (
        <li data-mark={MARKS[mark].meaning}>
          <span role="img" aria-label={MARKS[mark].meaning}>
            {MARKS[mark].sign}
          </span>
          {visible(text)}
        </li>
      ))}
    </ul>
  );
}

/** It has the style of a table in Markdown. */
function Table({ table: { columns, rows } }: { table: wire.TableWidget }): JSX.Element {
  return (
    <div class="markdown">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th>{visible(column)}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(({ cells }) => (
            <tr>
              {cells.map((cell) => (
                <td>{visible(cell)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Progress({ progress }: { progress: wire.ProgressWidget }): JSX.Element {
  const { label, done, total } = progress;
  return (
    <label class="row">
      {visible(label)}
      {total > 0n ? (
        <progress key="known" value={Number(done)} max={Number(total)} />
      ) : (
        <progress key="unknown" />
      )}
      <span class="muted">{total > 0n ? `${done}/${total}` : done > 0n && String(done)}</span>
    </label>
  );
}

function Buttons({ session, buttons }: { session: Session; buttons: wire.Button[] }): JSX.Element {
  return (
    <div class="row">
      {buttons.map(({ label, message }) => (
        <button
          title={visible(message)}
          disabled={session.question !== undefined}
          onClick={() => session.plugins.send(message)}
        >
          {visible(label)}
        </button>
      ))}
    </div>
  );
}
