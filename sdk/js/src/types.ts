/** Further settings, as name and value. Ignore the names that you do not know. */
export type Extras = [name: string, value: string][];

export type TabKind = "document" | "list" | "code";
