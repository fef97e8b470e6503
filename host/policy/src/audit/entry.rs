//! An event with its circumstances: the session, the project and the command that it is about.

use std::{env, sync::LazyLock};

use cas_ports::work::WorkContext;
use cas_text::{credentials::mask_command, excerpt};
use serde::Serialize;

use super::Event;

/// Every command that can run fits, so padding hides nothing. A longer one is logged by its two ends.
const COMMAND_BYTES: usize = 256 << 10;

/// The values of this process's variables whose names say that they are secret.
static SECRET_VALUES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let all = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    cas_text::credentials::values_of_secret_variables(all)
});

pub(crate) fn mask(line: &str) -> String {
    excerpt(&mask_command(line, &SECRET_VALUES), COMMAND_BYTES, "…")
}

#[derive(Serialize)]
pub(crate) struct Entry<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<String>,
    plugin: &'a str,
    #[serde(flatten)]
    pub event: Event<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
}

impl<'a> Entry<'a> {
    /// Describes an event of the work that the current task does.
    pub fn new(policy: Option<&'a str>, plugin: &'a str, event: Event<'a>) -> Self {
        let work = WorkContext::current();
        let (own, is_about_the_call) = match event {
            Event::Run { command, .. } | Event::Input { command, .. } => (Some(command), false),
            Event::Denial(denial) | Event::Trial(denial) => (denial.command.as_deref(), true),
            Event::Tool { .. } | Event::Approval { .. } => (None, true),
            _ => (None, false),
        };
        let call = work.as_deref().filter(|_| is_about_the_call);
        let command = own.or(call.and_then(|it| it.command.as_deref()));
        Self {
            session: work.as_ref().map(|it| it.session.clone()),
            project: work.as_ref().map(|it| it.project.to_string_lossy().into()),
            command: command.map(mask),
            path: call.and_then(|it| Some(it.path.as_ref()?.to_string_lossy().into())),
            ..Self::bare(policy, plugin, event)
        }
    }

    /// Describes an event that belongs to no session.
    pub fn bare(policy: Option<&'a str>, plugin: &'a str, event: Event<'a>) -> Self {
        Self { policy, session: None, project: None, plugin, event, command: None, path: None }
    }
}
