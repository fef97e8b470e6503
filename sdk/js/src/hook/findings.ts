// What the hooks on `discover` and `import` report in their verdicts.

/** A skill, a command, an agent or the like. */
export interface Offer {
  /** A tool with this word as its `needs` is offered only while there is such an offer. */
  kind: string;
  name: string;
  description?: string;
  /** Where it comes from, such as a file's path. */
  source?: string;
  /** Whether `/NAME` calls the handler with this name in `commands`, or else `"*"`. */
  command?: boolean;
  /** Other names for the command. */
  aliases?: string[];
  /** What may follow the command's name, as a menu shows it. */
  arguments?: string;
}

/** The folder becomes a package, leads elsewhere, is a marketplace, or has these MCP servers. */
export type ImportAnswer =
  | { package: Recipe }
  | { elsewhere: Location }
  | { plugins: ListedPlugin[] }
  | { servers: FoundServers };

/** What goes into the package. */
export interface Recipe {
  /** Without a publisher. */
  name: string;
  /** The rest of `plugin.toml`. */
  manifest: Record<string, unknown>;
  /** The bundled plugin whose code the package gets. */
  code?: string;
  /** Files and folders, relative to the event's directory. */
  include: string[];
  /** The paths and texts of further files. */
  added: Record<string, string>;
  /** Lines for the user. */
  notes: string[];
}

/** The folder for which cas sends the event again. */
export interface Location {
  /** A Git repository. Without one, `path` is relative to the event's directory. */
  url?: string;
  /** A branch, a tag or a commit. */
  reference?: string;
  path: string;
  /** Comes back as the next event's `entry`. */
  entry: unknown;
}

export interface ListedPlugin {
  name: string;
  /** A semantic version. */
  version: string;
  description: string;
}

export interface FoundServers {
  /** Each MCP server by its name, with keys such as `url`, `command` and `env`. */
  servers: Record<string, Record<string, unknown>>;
  /** A line for each server that cannot be taken over. */
  notes: string[];
}
