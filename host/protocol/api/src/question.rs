//! A question for the user, and how typed words answer it.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Proposal, narrow};

/// A question that stays open until it is answered or its message ends.
/// gRPC: Question + string text
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Question {
    pub id: u64,
    pub topic: Topic,
    /// The choices. A yes-or-no question has none, and its choice 0 is yes.
    pub options: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Maps what the user may type to a choice. Look typed text up in lower case, with full-width
    /// letters as plain ones, and with one space for each run of characters other than letters and
    /// digits, but none at the ends. Text that ends with a question mark matches nothing.
    pub answers: BTreeMap<String, usize>,
    /// What the user may type for a plain no. Any other words are a no with a reason at an approval,
    /// and no answer at other questions.
    pub refusals: Vec<String>,
    /// Whether the answer is a line of text. Choice 0 with no text then takes the default.
    pub takes_text: bool,
}

/// What a question is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "about", rename_all = "kebab-case")]
#[rustfmt::skip]
pub enum Topic {
    WhichTab,
    /// Whether to discard an offer that holds the user's own typing.
    DropOwnWords { title: String },
    /// Whether to send a secret tab to the model.
    SendTab { title: String },
    SendFile { path: PathBuf, is_secret: bool },
    NoModel,
    MissingModel { model: String },
    RunWithNetwork { title: String },
    /// Whether to run `what` although there is no sandbox, for the reason `why`.
    RunUnconfined { what: String, why: String },
    Connect { plugin: String, origin: String },
    FromPlugin { plugin: String, text: String },
    /// One field of a plugin's form. `default` is that of a field that takes text.
    FormField { plugin: String, title: String, label: String, number: usize, total: usize, default: String },
    /// A plugin's hook wants the user to approve a call of `tool`, for this reason.
    HookAsks { plugin: String, tool: String, reason: String },
    /// Whether to give a plugin the rights that `text` lists.
    Consent { text: String },
    RunCommand { needs: Vec<ExtraAccess> },
    WriteFile { name: String, is_new: bool, is_run_by_git: bool },
    WriteTabs,
    ReadSecret,
    /// Whether to call a tool of the plugin or the server at `place`.
    CallTool { tool: String, place: String, is_unconfined: bool },
    /// Whether a command may connect to `hosts`. If they are on this machine or its private network,
    /// `private_address` says where.
    ReachHosts { hosts: Vec<String>, private_address: Option<String> },
    /// Whether Git may use the user's credentials for the remote at `url`.
    UseRemote { url: String, is_push: bool },
    /// Whether to type something into the job that runs `command`.
    SendToJob { command: String },
    /// Whether the user's own programs may reach these ports of a job.
    OpenPorts { ports: Vec<String> },
    /// Which of the providers that were found to use, since the default one is `unreachable`.
    WhichProvider { unreachable: String },
    WhichMessage,
    WhatToRewind,
    /// Whether the project's settings may widen the user's in these ways.
    ProjectSettings { lines: Vec<String> },
}

/// Something that a command would have, or risk, beyond the sandbox's usual rights.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(tag = "need", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[rustfmt::skip]
pub enum ExtraAccess {
    NoUndo { why: String },
    Unconfined,
    /// The sandbox on this machine cannot hide secret files or protect Git's hooks.
    Unguarded,
    Network,
    Secrets,
}

/// The call that a question asks the user to approve. The first option means yes, once. Each further
/// one means yes from now on, and says what it covers. The reason for a no goes to the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Approval {
    pub call: String,
    /// The exact command, arguments or diff.
    pub shown: String,
    pub is_diff: bool,
    /// The plugin that wants it, for itself or for its subagent. Without one, the agent does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    /// The change, if the user may accept it in part or after an edit. The answer then has a `revision`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Box<Proposal>>,
}

impl Approval {
    /// The letter that stands for each option.
    pub const KEYS: [&str; 3] = ["y", "a", "w"];
}

/// Other words than "yes" and "no" that people use for them, in lower case.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct YesNoWords {
    pub yes: Vec<String>,
    pub no: Vec<String>,
}

/// What typed words mean for a question.
#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    Choice(usize),
    /// The answer to a question that takes text.
    Text(String),
    /// A no, which at an approval may have a reason.
    No(Option<String>),
    /// The words are no answer to it.
    Unrelated,
}

/// Returns the text in lower case, with one space for each run of other than letters and digits.
pub fn plain_words(text: &str) -> String {
    let text = narrow(text).to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

impl Question {
    /// Makes a question. An option is chosen by its number, its words or its first word, and a plain
    /// yes chooses the option `yes`. With no options, the answer is yes or no.
    pub fn new(words: &YesNoWords, topic: Topic, options: Vec<String>, yes: Option<usize>) -> Self {
        let yes = if options.is_empty() { Some(0) } else { yes };
        let yes_words = words.yes.iter().map(String::as_str).chain(["yes"]);
        let mut answers = BTreeMap::from_iter(yes_words.filter_map(|it| Some((it.into(), yes?))));
        let mut named = BTreeMap::<_, Vec<usize>>::new();
        for (at, words) in options.iter().map(|option| plain_words(option)).enumerate() {
            let first = words.split_once(' ').map(|(first, _)| first.to_owned());
            for name in first.into_iter().chain([words]).filter(|name| !name.is_empty()) {
                named.entry(name).or_default().push(at);
            }
        }
        answers.extend(named.into_iter().filter(|it| it.1.len() == 1).map(|it| (it.0, it.1[0])));
        answers.extend((0..options.len()).map(|at| ((at + 1).to_string(), at)));
        let refusals = words.no.iter().cloned().chain(["no".into()]).collect();
        Self { id: 0, topic, options, approval: None, answers, refusals, takes_text: false }
    }

    /// Makes a yes-or-no question an approval. `always` names each way to say yes from now on.
    #[must_use]
    pub fn for_approval(mut self, approval: Approval, always: Vec<String>) -> Self {
        self.options = ["yes".to_owned()].into_iter().chain(always).collect();
        // Where there is no yes from now on, "always" is a yes for this once.
        let always = self.options.len().min(2) - 1;
        let keys = Approval::KEYS.into_iter().zip(0..self.options.len());
        let keys = [("a", always), ("always", always)].into_iter().chain(keys);
        self.answers.extend(keys.map(|(key, at)| (key.to_owned(), at)));
        Self { approval: Some(approval), ..self }
    }

    /// Says which keys answer an approval.
    pub fn keys(&self) -> String {
        let further = Approval::KEYS.iter().zip(&self.options).skip(1);
        let further: String = further.map(|(key, words)| format!("{key} {words} · ")).collect();
        format!("y once · {further}n no, or say why not")
    }

    /// Interprets what the user typed.
    pub fn read(&self, typed: &str) -> Reply {
        let (typed, words) = (typed.trim(), plain_words(typed));
        // "Sure?" asks back, and agrees to nothing.
        let choice = self.answers.get(&words).filter(|_| !typed.ends_with(['?', '？']));
        match choice {
            _ if self.takes_text => Reply::Text(typed.to_owned()),
            _ if typed.is_empty() || typed.starts_with('/') => Reply::Unrelated,
            Some(&choice) => Reply::Choice(choice),
            None if self.refusals.contains(&words) => Reply::No(None),
            None if self.approval.is_some() => Reply::No(Some(typed.to_owned())),
            None => Reply::Unrelated,
        }
    }
}
