// What this page's token may do. The backend enforces it, and the page offers nothing beyond it.

export type Access = "read" | "approve" | "full";

export let access: Access = "read";

/** Takes the access that the backend reports. One that this page does not know counts as `read`. */
export function setAccess(reported: string): void {
  access = reported === "full" || reported === "approve" ? reported : "read";
}

/** Whether the page may send messages, and change tabs, sessions, goals and the mode. */
export function mayChange(): boolean {
  return access === "full";
}

/** Whether the page may answer questions and gates, and stop work. */
export function mayAnswer(): boolean {
  return access !== "read";
}
