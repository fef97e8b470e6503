// Makes a double click act only once.

/**
 * Drops the second click on a button, which would repeat its action or hit the button that has
 * moved into its place, and on anything that the first click has uncovered.
 */
export function ignoreRepeatedClicks(): void {
  let first: EventTarget | null = null;
  const onClick = (event: MouseEvent): void => {
    const { detail: clicks, target } = event;
    if (clicks <= 1) first = target;
    else if (target !== first || (target instanceof Element && target.closest("button"))) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("click", onClick, { capture: true });
}
