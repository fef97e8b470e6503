//! Rights in plain words, and the questions about them.

use cas_api::{Code, Error};
use cas_signing::{Right, Rights};

/// Whoever runs the command.
pub trait ConsentPrompt: Sync {
    fn tell(&self, text: &str);

    /// `None` if there is nobody to ask.
    fn confirm(&self, question: &str) -> Option<bool>;
}

/// What a plugin with this right can do.
pub fn words(right: &Right) -> String {
    let or = |origins: &str| origins.replace(',', " or ");
    match right {
        Right::Command(name) => {
            format!("answer /{name}, and every message that starts with \"{name}\"")
        }
        Right::Intent => "read every message that you type, and propose what to do with it".into(),
        Right::Advisor => "read every message that goes to the model, and add a note to it".into(),
        Right::HttpAsk => "connect to any site that you agree to when it asks".into(),
        Right::Runner => "read your code tabs, and say how to run them".into(),
        Right::Provider(provider) => {
            let (name, origins) = provider.split_once('@').unwrap_or((provider, ""));
            let at =
                if origins.is_empty() { String::new() } else { format!(" at {}", or(origins)) };
            format!(
                "be the model provider \"{name}\"{at}; if you choose it, it sees all that goes to the model"
            )
        }
        Right::Scripts(scripts) => {
            let (extension, language) = scripts.split_once('@').unwrap_or((scripts, ""));
            format!(
                "run your .{extension} scripts, and instruct the model whenever it writes {language}"
            )
        }
        Right::Tool(name) => {
            format!(
                "offer the agent the tool \"{name}\", which instructs the model and sees what it passes"
            )
        }
        Right::Channel(channel) => {
            let (name, origin) = channel.split_once('@').unwrap_or((channel, ""));
            format!(
                "be the chat channel \"{name}\" at {origin}; if you set it up, it can do all that you can in cas"
            )
        }
        Right::WebSocket => "keep a WebSocket open to where it may connect".into(),
        Right::ReadProject => "read the project's files when the agent calls it".into(),
        Right::WriteProject => {
            "change the project's files as the agent may, which you can undo".into()
        }
        Right::Shell => "run commands in the project as the agent may, in the sandbox".into(),
        Right::ReadTabs => "read your open tabs".into(),
        Right::WriteTabs => "create and change tabs, which you can undo".into(),
        Right::Model(tokens) => {
            format!("use your model, for up to {tokens} tokens each time it runs")
        }
        Right::State(bytes) => format!("keep up to {bytes} bytes of its own between runs"),
        Right::Http(origin) if origin.starts_with("http:") => {
            format!("connect to {origin}, unencrypted")
        }
        Right::Http(origin) => format!("connect to {origin}"),
        Right::Private(origin) => format!("reach {origin} inside your own network or machine"),
        Right::Write(folder) => format!("create and replace files in {}", place(folder)),
        Right::Endpoint => "connect to its service's address, or to the one that you set".into(),
        Right::Files(folder) => format!("read every file in {}", place(folder)),
        Right::Exec(program) => format!("run {program}, in the sandbox"),
        Right::Toolchain(path) => format!("let its programs read every file in {path}"),
        Right::Installation(rule) => {
            let (marker, entries) = rule.split_once('=').unwrap_or((rule, ""));
            format!("let its programs read {entries} in any folder above them that has {marker}")
        }
        Right::Variable(name) => format!("see the value of your variable {name}"),
        Right::Secret(binding) => match binding.split_once('@').unwrap_or((binding, "")) {
            (name, "") => format!("have your secret {name} sent to the address that you set"),
            (name, origins) => format!("have your secret {name} sent to {}", or(origins)),
        },
    }
}

fn place(folder: &str) -> String {
    match folder.trim_end_matches(['/', '.']) {
        "" if folder.starts_with('/') => "the whole file system".into(),
        "" => "whichever folder you start cas in".into(),
        "~" => "your home folder".into(),
        _ if folder.starts_with(['/', '~']) => folder.into(),
        _ => format!("{folder}, under whichever folder you start cas in"),
    }
}

/// A line for each of `rights`, and a warning for each dangerous pair in `all` that has one of them.
pub fn describe(rights: &Rights, all: &Rights) -> Vec<String> {
    let is_online = all.iter().any(Right::reaches_the_network);
    let lines = rights.iter().map(|right| match right {
        Right::Command(name) if is_online => format!("  - answer /{name}"),
        _ => format!("  - {}", words(right)),
    });
    lines.chain(warnings(rights, all)).collect()
}

pub fn warnings(new: &Rights, all: &Rights) -> Vec<String> {
    // A provider's address is a way out for all else that the plugin sees.
    let outlet = |right: &Right| match right {
        Right::Http(origin) => Some(origin.clone()),
        Right::HttpAsk => Some("the sites that you agree to".into()),
        Right::Provider(provider) if all.allows(&Right::Endpoint) => {
            Some(format!("its provider \"{}\"", provider.split('@').next()?))
        }
        Right::Channel(channel) if all.allows(&Right::Endpoint) => {
            Some(format!("its channel \"{}\"", channel.split('@').next()?))
        }
        _ => None,
    };
    let new_origin = new.iter().any(|it| outlet(it).is_some() || *it == Right::Endpoint);
    let origins = all.iter().filter_map(outlet).collect::<Vec<_>>().join(", ");
    let has_http = all.iter().any(|it| matches!(it, Right::Http(_) | Right::HttpAsk));
    let danger = |right: &Right| {
        let what = match right {
            Right::ReadTabs => "your tabs",
            Right::Intent | Right::Advisor => "every message that you type",
            Right::Runner => "your code",
            Right::ReadProject | Right::Shell => "your project's files",
            Right::Tool(_) => "what the model passes to its tools",
            Right::Provider(_) if has_http => "all that goes to the model",
            Right::Scripts(_) => "your scripts",
            Right::Files(_) | Right::Toolchain(_) | Right::Installation(_) => "those files",
            Right::Variable(_) if has_http => "those variables",
            Right::WriteTabs => {
                return Some(format!(
                    "Warning: it can put text and code from {origins} into your tabs."
                ));
            }
            Right::Write(_) => {
                return Some(format!(
                    "Warning: it can put text and code from {origins} into those files."
                ));
            }
            Right::Model(_) => {
                return Some(format!("Warning: it can use your model on behalf of {origins}."));
            }
            _ => return None,
        };
        Some(format!("Warning: it can send {what} to {origins}."))
    };
    let paired =
        all.iter().filter(|right| !origins.is_empty() && (new_origin || new.allows(right)));
    let mut lines: Vec<_> = paired.filter_map(danger).collect();
    lines.dedup();
    lines
}

pub fn explicit_hints(name: &str, rights: &Rights) -> Vec<String> {
    let hint = |right: &Right| {
        let text = right.to_string();
        let short = text.split('@').next().unwrap_or(&text);
        format!("It also wants to {}. `cas plugin grant {name} {short}` allows that.", words(right))
    };
    rights.iter().filter(|right| right.is_explicit()).map(hint).collect()
}

pub struct Consent<'a> {
    pub name: &'a str,
    /// All that it would have.
    pub all: &'a Rights,
    /// Answers for everything but secrets and variables, each of which is a question of its own.
    pub yes: bool,
    /// What a policy has granted it.
    pub advance: Option<&'a Rights>,
}

impl Consent<'_> {
    /// Asks for `more`, and returns the part of it that the user grants.
    pub fn obtain(&self, more: &Rights, person: &dyn ConsentPrompt) -> Result<Rights, Error> {
        let Self { name, all, yes, advance } = *self;
        let settled = advance.map(|advance| more.within(advance)).unwrap_or_default();
        if !settled.is_empty() {
            person
                .tell(&format!("The policy lets {name}:\n{}", describe(&settled, all).join("\n")));
        }
        let more = more.beyond(&settled);
        let mut granted: Rights =
            more.iter().filter(|right| !right.is_explicit()).cloned().collect();
        if !granted.is_empty() {
            let is_known =
                |right: &Right| !more.allows(right) && !matches!(right, Right::Command(_));
            let also = if all.iter().any(is_known) { "also " } else { "" };
            person.tell(&format!("{name} {also}asks to:\n{}", describe(&granted, all).join("\n")));
            let refusal = || {
                Error::refused(
                    Code::NotApproved,
                    format!("{name} was not approved; nothing changed"),
                )
            };
            match if yes { Some(true) } else { person.confirm("Allow this?") } {
                Some(true) => {}
                _ if advance.is_some() => {
                    person.tell("It has only what the policy gives it.");
                    granted = Rights::default();
                }
                Some(false) => return Err(refusal()),
                None => return Err(refusal().hint("--yes grants these rights.")),
            }
        }
        for right in more.iter().filter(|right| right.is_explicit()) {
            let question = format!("It also wants to {}. Allow that too?", words(right));
            if !yes && person.confirm(&question) == Some(true) {
                granted.insert(right.clone());
            } else {
                person.tell(&explicit_hints(name, &Rights::from_iter([right.clone()])).concat());
            }
        }
        Ok(granted)
    }
}
