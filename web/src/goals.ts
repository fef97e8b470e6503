// The goals as last heard of, and what is news about them.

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
  /** How many have ended since they were last shown. */
  ended = 0;
  /** It outlasts a snapshot, so that what happened out of reach is news too. */
  private told?: Set<string>;

  /** Gives the news, of which there is none the first time or while they are shown. */
  update(all: Goal[]): string[] {
    const endings = all.filter(hasEnded).map((goal) => `Goal g${goal.id} is ${statusWord(goal)}.`);
    const gates = all.flatMap((goal) =>
      openGates(goal).map(({ number }) => `Gate g${goal.id}.${number} waits for an answer.`),
    );
    const { told } = this;
    const isNews = (line: string): boolean => !this.isShown && told?.has(line) === false;
    [this.all, this.told] = [all, new Set([...endings, ...gates])];
    this.ended += endings.filter(isNews).length;
    return [...endings, ...gates].filter(isNews);
  }
}
