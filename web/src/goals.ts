// The latest list of goals, and which changes in it to announce to the user.

import { type Goal, GoalStatus, type Item, ItemKind } from "../generated/cas_pb";

export function hasEnded({ status }: Goal): boolean {
  return [GoalStatus.DONE, GoalStatus.ACCEPTED, GoalStatus.CANCELLED].includes(status);
}

export function openGates(goal: Goal): Item[] {
  if (hasEnded(goal)) return [];
  return goal.items.filter(({ kind, state }) => kind === ItemKind.GATE && state === "open");
}

export function statusWord({ status }: Goal): string {
  return GoalStatus[status]?.toLowerCase() ?? "unknown";
}

export class Goals {
  all: Goal[] = [];
  isShown = false;
  /** How many goals have ended since the dialog was last opened. */
  ended = 0;
  /**
   * The keys of the endings and open gates in the previous list. They are kept across a snapshot,
   * so that what happened while the page was disconnected is announced too.
   */
  private known?: Set<string>;

  /**
   * Stores the new list, and returns a line for each goal that has ended and each gate that has
   * opened since the previous one. It returns none for the first list, or while the dialog is open.
   */
  update(all: Goal[]): string[] {
    const endings = all.filter(hasEnded).map((goal) => ({
      key: `status ${goal.id} ${goal.status}`,
      line: `Goal g${goal.id} is ${statusWord(goal)}.`,
    }));
    const gates = all.flatMap((goal) =>
      openGates(goal).map(({ number }) => ({
        key: `gate ${goal.id} ${number}`,
        line: `Gate g${goal.id}.${number} waits for an answer.`,
      })),
    );
    const { known } = this;
    const isNews = ({ key }: { key: string }): boolean =>
      !this.isShown && known?.has(key) === false;
    const current = [...endings, ...gates];
    [this.all, this.known] = [all, new Set(current.map(({ key }) => key))];
    this.ended += endings.filter(isNews).length;
    return current.filter(isNews).map(({ line }) => line);
  }
}
