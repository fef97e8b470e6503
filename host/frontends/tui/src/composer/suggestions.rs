//! What plugins are asked to complete, and how their suggestions appear in the menu.

use cas_api::{CommandInfo, plugin_label};

use super::{Completion, Sources};
use crate::{field::Field, picker::Choice};

/// The text that plugins are asked to complete.
#[derive(Clone, PartialEq)]
pub struct Query {
    /// The command whose arguments are being typed, or `None` for a word after `@`.
    pub command: Option<String>,
    pub typed: String,
}

impl Query {
    /// Returns the query for the text at the cursor, if a plugin completes that text.
    pub fn at(field: &Field, sources: &Sources) -> Option<Self> {
        let (sign, bytes) = Completion::word(field)?;
        let text = field.text().slice(bytes);
        let word = text.strip_prefix(sign)?;
        let arguments_of = |command: &CommandInfo| {
            let (name, rest) = word.split_at_checked(command.name.len())?;
            let typed =
                rest.strip_prefix(' ').filter(|_| name.eq_ignore_ascii_case(&command.name))?;
            Some(Self { command: Some(command.name.clone()), typed: typed.to_owned() })
        };
        match sign {
            '@' if sources.completes_mentions => {
                Some(Self { command: None, typed: word.to_owned() })
            }
            '/' => {
                // If one command's name begins another's, the longer name is meant.
                let commands = sources.commands.iter().filter(|command| command.completes);
                commands.filter_map(arguments_of).min_by_key(|query| query.typed.len())
            }
            _ => None,
        }
    }

    fn choice(&self, suggestion: &cas_api::Completion) -> Choice<String> {
        let cas_api::Completion { plugin, text, description } = suggestion;
        let detail = match description.as_str() {
            "" => plugin_label(plugin).to_owned(),
            words => format!("{}: {words}", plugin_label(plugin)),
        };
        let value = match &self.command {
            Some(command) => format!("/{command} {text}"),
            None => format!("{text} "),
        };
        Choice::new(text, detail, value)
    }
}

/// Returns the plugins' choices for the text at the cursor. An answer for other text gives none.
pub fn choices(field: &Field, sources: &Sources) -> Vec<Choice<String>> {
    match &sources.suggested {
        Some((query, suggestions)) if Query::at(field, sources).as_ref() == Some(query) => {
            suggestions.iter().map(|suggestion| query.choice(suggestion)).collect()
        }
        _ => Vec::new(),
    }
}
