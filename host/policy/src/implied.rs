//! The limits that a ceiling implies for hooks, hand-overs and plugins' servers.
//!
//! The agent may do more than a confined plugin. A plugin that sees the agent's work, steers it, or gives
//! it a server could use that to get round its own ceiling. So such a ceiling forbids these rights, unless
//! its file has the key that decides on them.

use cas_signing::Right;

use crate::{
    Policy, Provenance, Rule, Subject,
    ceiling::{Ceiling, Table},
    file::{Tabs, value},
};

/// The events that can show the contents of tabs and files.
const REVEALING: [&str; 9] = [
    "request",
    "reply",
    "compact",
    "tool-call",
    "tool-result",
    "approval",
    "turn-end",
    "subagent-start",
    "subagent-end",
];
/// The events whose verdicts cannot make the agent do anything.
const HARMLESS_TO_STEER: [&str; 3] = ["approval", "export", "import"];

impl Table<'_> {
    /// Fails if the plugin may read less than the agent.
    fn sees_all(self) -> Result<(), Rule> {
        self.tabs(Tabs::Read)?;
        if self.is_for_all() { Ok(()) } else { self.unset("read", &self.keys.read) }
    }

    /// Fails if the plugin may reach or change less of the machine than the agent.
    fn reaches_all(self) -> Result<(), Rule> {
        let keys = self.keys;
        if self.is_for_all() {
            return Ok(());
        }
        self.unset("read", &keys.read)?;
        self.unset("write", &keys.write)?;
        self.unset("exec", &keys.exec)?;
        self.unset("secrets", &keys.secrets)?;
        self.unset("variables", &keys.variables)?;
        self.network()
    }

    fn does_all(self) -> Result<(), Rule> {
        self.tabs(Tabs::Write).and(self.reaches_all())
    }

    fn spends_all(self) -> Result<(), Rule> {
        self.unset("tokens", &self.keys.tokens)
    }
}

/// Returns the key that decides on `right` in place of the implied limits, and whether `keys` has it.
fn deciding_key(right: &Right, keys: &Ceiling) -> Option<(&'static str, bool)> {
    Some(match right {
        Right::Watch(event) => {
            let steers =
                value(&keys.steer).is_some_and(|all| all.iter().any(|it| it.matches(event)));
            ("watch", keys.watch.is_some() || steers)
        }
        Right::Steer(_) => ("steer", keys.steer.is_some()),
        Right::Conversation => ("conversation", keys.conversation.is_some()),
        Right::Agent => ("subagents", keys.subagents.is_some()),
        Right::Server(_) => ("servers", keys.servers.is_some()),
        _ => return None,
    })
}

impl Policy {
    /// Whether the code is cas's own or the administrator's choice, and not the user's.
    fn vouches_for(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Host => true,
            Subject::Package(it) => {
                it.provenance == Provenance::Bundled || self.manages(it.name.as_str())
            }
            Subject::Script { .. } => false,
            Subject::Delegated(both) => both.iter().all(|it| self.vouches_for(it)),
        }
    }

    pub(crate) fn check_implied(&self, subject: &Subject, right: &Right) -> Result<(), Rule> {
        let check = |table: Table| match right {
            Right::Watch(event) if REVEALING.contains(&event.as_str()) => table.sees_all(),
            Right::Conversation => table.sees_all(),
            Right::Steer(event) if event == "approval" => table.sees_all(),
            Right::Steer(event) if event == "turn-end" => table.does_all().and(table.spends_all()),
            Right::Steer(event) if !HARMLESS_TO_STEER.contains(&event.as_str()) => table.does_all(),
            Right::Agent => table.does_all().and(table.spends_all()),
            Right::Server(_) => table.reaches_all(),
            _ => Ok(()),
        };
        for file in self.files() {
            let Some((key, _)) = deciding_key(right, &file.body.ceiling) else { break };
            let decides = |table: Table| deciding_key(right, table.keys).is_some_and(|it| it.1);
            if self.vouches_for(subject) || file.tables(subject).any(decides) {
                continue;
            }
            file.tables(subject).try_for_each(check).map_err(|rule| {
                let whom = rule.remedy.clone().unwrap_or_default();
                rule.remedy(format!("This right could get round that limit. `{key}` in the same table would decide on it.\n{whom}"))
            })?;
        }
        Ok(())
    }
}
