import type { JSX } from "preact";

/** The app's icon. It is drawn in the page, so that it also shows while the backend is away. */
export function Logo({ size }: { size: number }): JSX.Element {
  return (
    <svg class="logo" viewBox="0 0 64 64" width={size} height={size} aria-hidden="true">
      <rect width="64" height="64" fill="#17181c" />
      <g fill="none" stroke-width="5" stroke-linecap="round" stroke-linejoin="round">
        <path d="M18 22l11 10-11 10" stroke="#8fb0ff" />
        <path d="M35 42h12" stroke="#e6e6e9" />
      </g>
    </svg>
  );
}
