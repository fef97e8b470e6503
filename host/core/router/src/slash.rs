//! Parses and plans the built-in slash commands, which work even with every plugin disabled.

use cas_api::{Action, Autonomy, Code, CommandInfo, Error, FRONT_END_COMMANDS, Kind, TabAction};
use cas_ports::{CommandListing, Order, Outline, Proposal, Target};
use cas_store::Tab;
use cas_tabs::transaction::Step;

use crate::{
    command, goal,
    plan::{Links, Network, Plan, Rewound, RouteError},
    planning::{agent, chat, combine, create, edit, redo, run, undo},
    subject::Subject,
    view::{RouterPlugins, SessionView},
    words::first_word,
};

pub struct Command {
    name: &'static str,
    pub intent: &'static str,
    arguments: &'static str,
    summary: &'static str,
}

const fn command(
    name: &'static str,
    intent: &'static str,
    arguments: &'static str,
    summary: &'static str,
) -> Command {
    Command { name, intent, arguments, summary }
}

const COMMANDS: &[Command] = &[
    command("create", "create", "KIND REQUEST", "a new document, list or code tab"),
    command("doc", "create", "REQUEST", "a new document"),
    command("list", "create", "REQUEST", "a new list"),
    command("code", "create", "REQUEST", "new code"),
    command("edit", "edit", "[TAB:] REQUEST", "have the model change a tab"),
    command("run", "run", "[--net] [TAB] [-- ARGS]", "run code; further lines are its input"),
    command("agent", "agent", "[TASK]", "have the agent work on this directory"),
    command(
        "autonomy",
        "command",
        "[LEVEL]",
        "how much the agent does unasked: suggest, confirm or run",
    ),
    command("goal", "command", "[VERB] [ID]", "list, add, show, answer, pause, resume, cancel"),
    command("steps", "command", "[N]", "review the agent's last turn, or the Nth before"),
    command("changes", "command", "", "list the files that the agent's last turn has changed"),
    command("subagents", "command", "[stop N]", "list the running subagents, or stop one"),
    command(
        "jobs",
        "command",
        "[N|stop N|open N]",
        "list the commands in the background, or act on one",
    ),
    command("skills", "command", "", "list the skills, Markdown commands and agents"),
    command("approvals", "command", "[forget N|all]", "what the agent may always do here"),
    command("tool", "tool", "[NAME] [JSON]", "list the agent's tools, or call one"),
    command("ingest", "command", "URL|NAME", "open an MCP server as a tab"),
    command("reconnect", "command", "[NAME]", "connect to the open servers again"),
    command("combine", "combine", "[TAB, TAB]", "merge tabs, or all, into a new one"),
    command("open", "command", "FILE", "open a file as a tab"),
    command("save", "command", "[--force] [FILE]", "write the selected tab to its file"),
    command("export", "command", "[md|html] [TAB]", "write a copy to ~/cas-exports"),
    command("share", "command", "[TIME|list|revoke]", "a read-only link to the selected tab"),
    command("close", "close", "[TAB]", "close a tab and keep its history"),
    command("reopen", "command", "[TAB]", "bring a closed tab back"),
    command("rename", "command", "TITLE", "retitle the selected tab"),
    command("undo", "undo", "[TAB|--agent]", "take back the last change"),
    command("redo", "redo", "[TAB|--agent]", "take back an undo"),
    command("rewind", "command", "[N] [chat|files]", "take back the last N turns"),
    command("fork", "command", "[N]", "go on in a copy of the session, without its last N turns"),
    command("clear", "command", "", "start the conversation afresh"),
    command("resume", "command", "[SESSION]", "go on with an earlier session"),
    command("compact", "command", "[INSTRUCTIONS]", "summarise the conversation now"),
    command("context", "command", "", "show what fills the model's context window"),
    command("restore", "command", "VERSION", "bring back an earlier text of the selected tab"),
    command("search", "command", "WORDS", "search the chats and tabs of every session"),
    command("chat", "chat", "MESSAGE", "only talk"),
    command("keep", "command", "", "apply a draft or an offer"),
    command("discard", "command", "", "delete a draft or an offer"),
    command("retry", "command", "", "send the last message again"),
    command("model", "command", "[KIND] [NAME]", "list the models, or choose one"),
    command("provider", "command", "[NAME]", "list the providers, or choose one for this session"),
    command("effort", "command", "[LEVEL]", "how much the model reasons in this session"),
    command("cost", "command", "", "show what this session and today have cost"),
    command("pull", "command", "[NAME]", "download a model"),
    command("install", "command", "[TAB]", "make a live command of a script"),
    command(
        "plugins",
        "command",
        "[VERB] [NAME]",
        "list, search, install, update, configure, grant",
    ),
    command("help", "command", "", "list the commands"),
];

/// Lists every command for a menu.
pub fn menu(plugins: &[CommandListing]) -> Vec<CommandInfo> {
    let info = |[name, arguments, summary]: [&str; 3]| CommandInfo {
        name: name.to_owned(),
        arguments: arguments.to_owned(),
        summary: summary.to_owned(),
        completes: false,
    };
    let own = COMMANDS.iter().map(|command| [command.name, command.arguments, command.summary]);
    let mut menu: Vec<_> = own.chain(FRONT_END_COMMANDS.iter().copied()).map(info).collect();
    for listed in plugins {
        let own = info([&command::spelling(listed)[1..], &listed.arguments, &listed.description]);
        menu.push(CommandInfo { completes: listed.completes, ..own });
    }
    menu
}

pub fn help(plugins: &[CommandListing]) -> String {
    let line = |it: &CommandInfo| {
        format!("{:<29} {}\n", format!("/{} {}", it.name, it.arguments), it.summary)
    };
    menu(plugins).iter().map(line).collect()
}

fn is_front_end_command(name: &str) -> bool {
    FRONT_END_COMMANDS.iter().any(|[own, ..]| own.eq_ignore_ascii_case(name))
}

/// Whether `/retry` passes over the message, since it only sets up the model or manages the conversation.
pub fn is_never_retried(message: &str) -> bool {
    parse(message.trim()).is_some_and(|(command, _)| {
        matches!(command.name, "model" | "pull" | "provider" | "effort" | "cost" | "context")
            || matches!(
                command.name,
                "rewind" | "fork" | "clear" | "resume" | "compact" | "changes"
            )
    })
}

pub fn manages_plugins(message: &str) -> bool {
    parse(message.trim()).is_some_and(|(command, _)| command.name == "plugins")
}

/// Returns the plan of a command that must not wait for the running turn, if the message is one.
pub fn about_running_work(message: &str) -> Option<Plan> {
    match parse(message.trim())? {
        (Command { name: "subagents", .. }, rest) => Some(Plan::Subagents(rest.to_owned())),
        (Command { name: "jobs", .. }, rest) => Some(Plan::Jobs(rest.to_lowercase())),
        _ => None,
    }
}

/// Returns the shell command in a message such as `!ls`. A Markdown image or `!!!` is none.
pub fn shell_command(message: &str) -> Option<&str> {
    let line = message.trim_start_matches('\u{feff}').trim().strip_prefix(['!', '！'])?;
    Some(line.trim_start())
        .filter(|_| !line.is_empty() && !line.starts_with(['[', '!', '！', '?', '=']))
}

fn named(name: &str) -> Option<&'static Command> {
    let name = if name.eq_ignore_ascii_case("document") { "doc" } else { name };
    let name = if name.eq_ignore_ascii_case("goals") { "goal" } else { name };
    // A front end with a screen answers `/diff` itself, for the selected tab.
    let name = if name.eq_ignore_ascii_case("diff") { "changes" } else { name };
    COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(name))
}

/// Whether a plugin's command of this name would clash with one of cas's own.
pub fn is_built_in(name: &str) -> bool {
    let word = first_word(name).0.split(['.', '。']).next();
    word.is_some_and(|word| named(word).is_some() || is_front_end_command(word))
}

/// Returns the built-in command that `text` starts with, and its arguments.
pub fn parse(text: &str) -> Option<(&'static Command, &str)> {
    let (word, rest) = first_word(text);
    let is_address = ["http://", "https://"].iter().any(|it| rest.starts_with(it));
    let needs_no_slash = (word.eq_ignore_ascii_case("ingest") && is_address)
        || text.eq_ignore_ascii_case("reconnect");
    let command = named(word.strip_prefix(['/', '／']).or(needs_no_slash.then_some(word))?)?;
    // For a run it matters whether the rest starts on the same line.
    Some((command, if command.name == "run" { &text[word.len()..] } else { rest }))
}

/// Fails for an unknown command, so that a typo never goes to the model. `/etc/hosts` is no command.
pub fn refuse_unknown(text: &str, plugins: &[CommandListing]) -> Result<(), Error> {
    let word = first_word(text).0;
    let is_name = |name: &&str| {
        let name = name.rsplit_once(':').map_or(*name, |(_, name)| name);
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    let Some(typed) = word.strip_prefix('/').filter(is_name) else { return Ok(()) };
    let typed: String = typed.to_lowercase().chars().take(200).collect();
    if is_front_end_command(&typed) {
        return Err(Error::usage(Code::Command, format!("{word} works only in the workbench")));
    }
    let front_end = FRONT_END_COMMANDS.iter().map(|it| it[0]);
    let own = COMMANDS.iter().map(|command| command.name).chain(front_end);
    let own = own.map(|name| (name, format!("/{name}")));
    let others = plugins.iter().map(|listed| (&*listed.name, command::spelling(listed)));
    let distance = |(name, spelling)| (strsim::damerau_levenshtein(name, &typed), spelling);
    let error = Error::usage(Code::Command, format!("there is no command {word}"));
    Err(match own.chain(others).map(distance).min_by_key(|(distance, _)| *distance) {
        Some((..=2, spelling)) => error.hint(format!("Did you mean {spelling}?")),
        _ => error.hint("/help lists the commands; /chat sends a message as it is."),
    })
}

pub async fn plan(
    plugins: &RouterPlugins<'_>,
    view: &SessionView<'_>,
    command: &Command,
    rest: &str,
) -> Result<Plan, RouteError> {
    let usage =
        || Error::usage(Code::Command, format!("usage: /{} {}", command.name, command.arguments));
    let needed =
        |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty()).ok_or_else(usage);
    let (word, after_word) = first_word(rest);
    let kind =
        if word.eq_ignore_ascii_case("doc") { Some(Kind::Document) } else { word.parse().ok() };
    let on = |tab: Tab, action| Plan::Act(Action::Tab { name: tab.id.0, action });
    match command.name {
        _ if command.arguments.is_empty() && !rest.is_empty() => Err(usage().into()),
        "create" => new_tab(plugins, kind.ok_or_else(usage)?, needed(after_word)?).await,
        "doc" => new_tab(plugins, Kind::Document, needed(rest)?).await,
        "list" => new_tab(plugins, Kind::List, needed(rest)?).await,
        "code" => new_tab(plugins, Kind::Code, needed(rest)?).await,
        "edit" => {
            let (name, request) = rest.split_once([':', '：']).unzip();
            let named = name.map_or(Ok(None), |name| view.exactly(name))?;
            let about = Vec::new();
            if let Some((tab, request)) = named.zip(request) {
                return Ok(Plan::Edit { request: needed(request.trim())?, tab, about });
            }
            let (request, is_mention) = (needed(rest)?, word.starts_with('@'));
            let hints = Vec::from_iter(is_mention.then(|| word.to_owned()));
            let target = Target { hints, ..Target::default() };
            let proposal = Proposal { target, ..Proposal::default() };
            let subject = if is_mention { view.edited_file(word, &proposal, None)? } else { None };
            match subject {
                Some(Subject::File(path)) => Ok(Plan::EditFile { request, path, about }),
                Some(Subject::Tab(tab)) => Ok(Plan::Edit { request, tab, about }),
                None => edit(view, &request, &proposal),
            }
        }
        "run" => {
            let (name, network, arguments, input) = run_line(rest).ok_or_else(usage)?;
            let network = if network { Network::Given } else { Network::Off };
            run(view.named(&name)?, network, Some(&arguments), input)
        }
        "combine" => {
            let by = |c: char| matches!(c, ',' | '，' | '、' | '@');
            let names = rest.split(by).filter(|name| !name.trim().is_empty());
            let tabs: Vec<_> = names.map(|name| view.named(name)).collect::<Result<_, _>>()?;
            let tabs = if tabs.is_empty() { view.all(None)? } else { tabs };
            combine(plugins.combine_request, tabs, None)
        }
        "open" => Ok(Plan::Act(Action::OpenFile(view.path(&needed(rest)?)))),
        "save" => {
            let (force, file) = if word == "--force" { (true, after_word) } else { (false, rest) };
            let file = needed(file).ok().map(|file| view.path(&file));
            Ok(on(view.named("")?, TabAction::SaveFile { file, force }))
        }
        "export" => {
            let format = word.parse().ok();
            let tab = view.named(format.map_or(rest, |_| after_word))?;
            Ok(on(tab, TabAction::Export { directory: None, format }))
        }
        "share" => Ok(match (&*word.to_lowercase(), &*after_word.to_lowercase()) {
            ("list", "") => Plan::Shares,
            ("revoke", "") => Plan::Unshare(Links::Of(view.named("").ok().map(|tab| tab.id))),
            ("revoke", "all") => Plan::Unshare(Links::All),
            ("revoke", number) => {
                let usage = || usage().hint("`revoke` takes a link's number, or `all`.");
                Plan::Unshare(Links::Number(number.parse().map_err(|_| usage())?))
            }
            _ => Plan::Share(view.named("")?, rest.to_owned()),
        }),
        "restore" => {
            Ok(on(view.named("")?, TabAction::Restore(rest.parse().map_err(|_| usage())?)))
        }
        "search" => Ok(Plan::Search(needed(rest)?)),
        "close" => view.named(rest).map(Plan::Close),
        "rename" => Ok(Plan::Rename(view.named("")?, needed(rest)?)),
        "reopen" => Ok(Plan::Reopen(view.closed(rest)?)),
        "agent" if rest.is_empty() => {
            Ok(Plan::SetMode { agent: Some(!view.record().agent), autonomy: None })
        }
        "autonomy" => {
            let level = needed(rest).ok().map(|level| level.parse::<Autonomy>()).transpose();
            Ok(Plan::SetMode { agent: None, autonomy: level.map_err(|why| usage().hint(why))? })
        }
        "agent" => Ok(agent(&needed(rest)?)),
        "steps" if rest.is_empty() => Ok(Plan::Steps(None)),
        "steps" => Ok(Plan::Steps(Some(rest.parse().map_err(|_| usage())?))),
        "goal" => Ok(Plan::Goal(goal::parse(rest)?)),
        "subagents" => Ok(Plan::Subagents(rest.to_owned())),
        "jobs" => Ok(Plan::Jobs(rest.to_lowercase())),
        "skills" => Ok(Plan::Skills),
        "approvals" => Ok(Plan::Approvals(rest.to_lowercase())),
        "tool" => Ok(Plan::Tool { name: word.to_owned(), arguments: after_word.to_owned() }),
        "ingest" => Ok(Plan::Ingest(needed(rest)?)),
        "reconnect" => Ok(Plan::Reconnect(rest.to_owned())),
        "undo" if rest == "--agent" => Ok(Plan::UndoTurn(Step::Undo)),
        "redo" if rest == "--agent" => Ok(Plan::UndoTurn(Step::Redo)),
        "redo" if rest.is_empty() => redo(view, &Target::default()),
        "undo" if rest.is_empty() => undo(view, &Target::default()),
        "undo" => view.named(rest).map(|tab| Plan::Step(tab, Step::Undo)),
        "redo" => view.named(rest).map(|tab| Plan::Step(tab, Step::Redo)),
        "chat" => chat(view, &needed(rest)?, &[]),
        "keep" => Ok(Plan::Keep(view.draft()?)),
        "discard" => Ok(Plan::Discard(view.draft()?)),
        "retry" => Ok(Plan::Retry),
        "model" => Ok(Plan::Model { kind, name: needed(kind.map_or(rest, |_| after_word)).ok() }),
        "provider" => Ok(Plan::Provider(needed(rest).ok())),
        "effort" => Ok(Plan::Effort(needed(rest).ok())),
        "cost" => Ok(Plan::Cost),
        "rewind" => Ok(rewind(&rest.to_lowercase()).ok_or_else(usage)?),
        "fork" if rest.is_empty() => Ok(Plan::Fork(0)),
        "fork" => Ok(Plan::Fork(rest.parse().map_err(|_| usage())?)),
        "changes" => Ok(Plan::Changes),
        "clear" => Ok(Plan::Clear),
        "resume" => Ok(Plan::Resume(needed(rest).ok())),
        "compact" => Ok(Plan::Compact(rest.to_owned())),
        "context" => Ok(Plan::Context),
        "pull" => Ok(Plan::Pull(needed(rest).ok())),
        "install" => view.named(rest).map(Plan::Install),
        "plugins" => order(rest).map(Plan::Manage).ok_or_else(|| usage().hint(ORDERS).into()),
        _ => Ok(Plan::Help),
    }
}

fn rewind(words: &str) -> Option<Plan> {
    let (mut turns, mut part) = (None, None);
    for word in words.split_whitespace() {
        match word.trim_start_matches("--") {
            "chat" | "conversation" if part.is_none() => part = Some(Rewound::Conversation),
            "files" if part.is_none() => part = Some(Rewound::Files),
            "both" if part.is_none() => part = Some(Rewound::Both),
            number if turns.is_none() => turns = Some(number.parse().ok().filter(|it| *it > 0)?),
            _ => return None,
        }
    }
    Some(Plan::Rewind { turns, part: part.or(turns.map(|_| Rewound::Both)) })
}

const ORDERS: &str = "/plugins NAME explains one. The verbs are search WORDS, install NAME, update NAME, \
                      config NAME [KEY VALUE], enable NAME, disable NAME, grant NAME [RIGHTS] and revoke NAME [RIGHTS].";

/// Parses `/run`'s text into the tab's name, the `--net` flag, the arguments and the input.
pub fn run_line(rest: &str) -> Option<(String, bool, String, Option<&str>)> {
    let (line, input) = rest.split_once('\n').map_or((rest, None), |(a, b)| (a, Some(b)));
    let line = format!(" {} ", line.trim());
    let (own, arguments) = line.split_once(" -- ").unwrap_or((&line, ""));
    let (flags, name): (Vec<_>, Vec<_>) =
        own.split_whitespace().partition(|word| word.starts_with("--"));
    let known = matches!(flags[..], [] | ["--net"]);
    known.then(|| (name.join(" "), !flags.is_empty(), arguments.to_owned(), input))
}

pub fn order(text: &str) -> Option<Order> {
    let words: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
    let Some((verb, rest)) = words.split_first() else { return Some(Order::List) };
    Some(match (&*verb.to_lowercase(), rest) {
        ("list", []) => Order::List,
        ("search", words) => Order::Search(words.join(" ")),
        (
            "enable" | "disable" | "grant" | "revoke" | "explain" | "info" | "install" | "update"
            | "config",
            [],
        ) => return None,
        ("install", [name]) => Order::Fetch(name.clone()),
        ("update", [name]) => Order::Update(name.clone()),
        ("config", [name]) => Order::Configure(name.clone(), None),
        ("config", [name, key, value @ ..]) if !value.is_empty() => {
            Order::Configure(name.clone(), Some((key.clone(), value.join(" "))))
        }
        (_, []) => Order::Explain(verb.clone()),
        ("explain" | "info", [name]) => Order::Explain(name.clone()),
        ("enable", [name]) => Order::Enable(name.clone()),
        ("disable", [name]) => Order::Disable(name.clone()),
        ("grant", [name, rights @ ..]) => Order::Grant(name.clone(), rights.to_vec()),
        ("revoke", [name, rights @ ..]) => Order::Revoke(name.clone(), rights.to_vec()),
        _ => return None,
    })
}

async fn new_tab(
    plugins: &RouterPlugins<'_>,
    kind: Kind,
    request: String,
) -> Result<Plan, RouteError> {
    let mut outline = Outline { kind, title: String::new(), language: None };
    for plugin in plugins.intents {
        // A plugin's failure is ignored, since the request's first words can serve as the title.
        if let Ok(Some(named)) = plugin.name_tab(kind, &request).await {
            outline = Outline { kind, ..named };
            break;
        }
    }
    Ok(create(request, outline, Vec::new()))
}
