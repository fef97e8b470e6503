//! The cause of an error, for programs to act on.

use serde::Serialize;

/// Identifies what went wrong. JSON output, gRPC and plugins get the name in kebab case, and those
/// names are stable.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display, strum::EnumString, Serialize)]
#[strum(serialize_all = "kebab-case")]
#[serde(into = "String")]
pub enum Code {
    // A rule of the tabs' contracts was broken. The reference on contracts explains each.
    TabExists,
    OneTarget,
    TabIsOpen,
    NotADraft,
    IsCode,
    HasRunner,
    HasEarlierVersion,
    HasLaterVersion,
    FileUnchanged,
    WasRead,
    TwoSources,
    HasPassage,
    ValidTitle,
    WithinSize,
    IsText,
    CurrentBase,
    ReplyComplete,
    NotRefused,
    NotEmpty,
    HasListItem,
    CodeOnly,
    OneBlock,
    NoElision,
    WholeText,
    PatchApplies,
    NoMask,

    // Requests and sessions.
    Answered,
    Busy,
    Cancelled,
    Command,
    Empty,
    NoAgent,
    NoListener,
    NoSession,
    NotSent,
    Request,
    Search,
    Share,
    Unattended,

    // Models and their providers.
    BadReasoning,
    Budget,
    ContextOverflow,
    MalformedCall,
    ModelNotFound,
    NoModel,
    NoVision,
    NotSetUp,
    Provider,
    Timeout,
    Unauthorised,
    Unreachable,

    // The agent, its tools and goals.
    Changed,
    Checkpoint,
    Declared,
    Goal,
    Mcp,
    NoProgress,
    NoTool,
    NoTools,
    #[strum(serialize = "not-utf-8")]
    NotUtf8,
    NothingUndone,
    Pattern,
    Planted,
    Project,
    Rounds,
    Splice,
    Steered,
    Suggested,
    Tool,

    // Approvals, the policy and the sandbox.
    Audit,
    Denied,
    NoProgram,
    NoSandbox,
    NotApproved,
    Policy,
    RunLimit,
    Sandbox,
    TooMuchOutput,

    // A plugin at work.
    BadRequest,
    Closed,
    Hook,
    Http,
    Invalid,
    Kind,
    Limit,
    NoCommand,
    Options,
    Plugin,
    Quota,
    Runtime,
    Script,
    StateChanged,
    TooLarge,
    Trap,
    #[strum(serialize = "plugin:busy")]
    PluginBusy,
    #[strum(serialize = "plugin:cut")]
    PluginCut,
    #[strum(serialize = "plugin:exit")]
    PluginExit,
    #[strum(serialize = "plugin:rejected")]
    PluginRejected,

    // Building, installing and trusting plugins.
    Build,
    Case,
    Cases,
    Clash,
    Credentials,
    Dev,
    Downgrade,
    Download,
    Index,
    Key,
    Lock,
    Manifest,
    Name,
    NoPlugin,
    Package,
    Published,
    Publisher,
    Right,
    Rollback,
    Secret,
    Signature,
    Source,
    Statement,

    // The backend and its clients.
    Acp,
    Backend,
    Behind,
    Channel,
    Detached,
    Forgotten,
    Interrupted,
    Listen,
    Listening,
    NoMessage,
    NotListening,
    NotLocal,
    Path,
    RequestId,
    Running,
    Stopping,
    Variables,
    Version,

    // The machine and the command line.
    Bug,
    ClosedPipe,
    Config,
    Editor,
    File,
    Json,
    NotFound,
    Random,
    Stdout,
    Store,
    StoreDamaged,
    Terminal,
    Theme,
    Usage,

    /// A code that a plugin chose, which starts with `plugin:`, or one from a newer backend.
    #[strum(default)]
    Other(String),
}

impl From<String> for Code {
    fn from(name: String) -> Self {
        name.parse().unwrap_or(Self::Other(name))
    }
}

impl From<Code> for String {
    fn from(code: Code) -> Self {
        code.to_string()
    }
}
