//! Completes the word at the cursor: a command after `/`, or a tab or a file after `@`.

use std::ops::Range;

use cas_api::CommandInfo;

use super::suggestions::{self, Query};
use crate::{
    field::Field,
    picker::{Choice, Picker, fuzzy},
    theme::Theme,
};

const MOST_CHOICES: usize = 100;
/// Nothing is completed on a line longer than this, since it cannot be a command.
const LONGEST_LINE: usize = 2000;

#[derive(Default)]
pub struct Sources {
    pub commands: Vec<CommandInfo>,
    pub files: Vec<String>,
    pub tabs: Vec<String>,
    pub themes: Vec<Theme>,
    /// Whether a plugin completes the word after `@`.
    pub completes_mentions: bool,
    /// The plugins' latest answer, and what it answers.
    pub suggested: Option<(Query, Vec<cas_api::Completion>)>,
}

pub struct Completion {
    /// The choices, whose values are the text to insert.
    pub picker: Picker<String>,
    bytes: Range<usize>,
    /// Whether the typed text needs no completing, so that Enter sends it as it is.
    pub is_complete: bool,
}

impl Completion {
    /// Returns the trigger character and byte range of the word to complete. The trigger is `/`,
    /// `@`, or a space for a command's file argument.
    pub fn word(field: &Field) -> Option<(char, Range<usize>)> {
        let (cursor, line) = (field.cursor(), field.text().line_at(field.cursor()));
        let typed = Some(line.start..cursor)
            .filter(|it| it.len() <= LONGEST_LINE)
            .map(|it| field.text().slice(it))?;
        let is_whole = line.start == 0 && cursor == field.text().len();
        let after_at = typed.rsplit_once('@').filter(|(before, name)| {
            !before.ends_with(|c: char| c.is_ascii_alphanumeric()) && !name.contains([' ', '"'])
        });
        let file = ["/open ", "/attach "].iter().find_map(|command| typed.strip_prefix(command));
        match (after_at, file) {
            (Some((_, name)), _) => Some(('@', cursor - name.len() - 1..cursor)),
            (_, Some(name)) if is_whole => Some((' ', cursor - name.len()..cursor)),
            _ => (is_whole && typed.starts_with('/')).then_some(('/', 0..cursor)),
        }
    }

    pub fn at(field: &Field, sources: &Sources) -> Option<Self> {
        let (sign, bytes) = Self::word(field)?;
        let typed = field.text().slice(bytes.clone());
        let word = typed.strip_prefix(sign).unwrap_or(&typed);
        let mut choices =
            if sign == '/' { commands(word, sources) } else { names(word, sign == '@', sources) };
        let is_typed = |choice: &Choice<String>| {
            choice.value.trim_end().eq_ignore_ascii_case(typed.trim_end())
        };
        // Enter may complete a prefix of an argument, but never replaces it with a fuzzy match.
        let is_begun = |choice: &Choice<String>| {
            let value = choice.value.to_lowercase();
            let name = value.rsplit('/').next().unwrap_or_default();
            [&*value, name].iter().any(|it| it.starts_with(&typed.to_lowercase()))
        };
        let is_argument = sign == ' ' || (sign == '/' && word.contains(' '));
        let is_complete = choices.iter().any(is_typed)
            || (is_argument && !choices.first().is_some_and(is_begun))
            || (sign == ' ' && std::path::Path::new(word).exists());
        // Plugins answer at any moment, so Enter takes a suggestion only after Up or Down.
        let is_complete = is_complete || choices.is_empty();
        choices.extend(suggestions::choices(field, sources));
        (!choices.is_empty()).then(|| Self { picker: Picker::new(choices), bytes, is_complete })
    }

    pub fn accept(&self, field: &mut Field) {
        if let Some(choice) = self.picker.chosen() {
            field.replace(self.bytes.clone(), &choice.value);
        }
    }
}

/// Returns the commands that match `word`. After a space, only listed arguments are offered.
fn commands(word: &str, sources: &Sources) -> Vec<Choice<String>> {
    let theme = |theme: &Theme| CommandInfo {
        name: format!("theme {}", theme.name),
        arguments: String::new(),
        summary: theme.summary.clone(),
        completes: false,
    };
    let (themes, lead) =
        (sources.themes.iter().map(theme).collect::<Vec<_>>(), word.split_once(' ').map(|it| it.0));
    let all =
        sources.commands.iter().chain(&themes).filter(|it| match (lead, it.name.split_once(' ')) {
            (Some(lead), Some((own, _))) => {
                own.eq_ignore_ascii_case(lead)
                    && word.matches(' ').count() <= it.name.matches(' ').count()
            }
            (lead, listed) => lead.is_none() && listed.is_none_or(|(own, _)| own != "theme"),
        });
    let all: Vec<_> = all.collect();
    let choice = |at: usize| {
        let CommandInfo { name, arguments, summary, .. } = all[at];
        let space = if arguments.is_empty() { "" } else { " " };
        Choice::new(format!("/{name}{space}{arguments}"), summary, format!("/{name}{space}"))
    };
    let mut choices: Vec<_> =
        fuzzy(word, all.iter().map(|it| &*it.name)).into_iter().map(choice).collect();
    // A trailing space keeps the menu open only directly after the command's name.
    choices
        .retain(|_| !word.ends_with(' ') || lead.is_some_and(|lead| lead.len() + 1 == word.len()));
    choices
}

fn names(word: &str, is_mention: bool, sources: &Sources) -> Vec<Choice<String>> {
    let tabs = if is_mention { &sources.tabs[..] } else { &[] };
    let choice = |(name, what): (&String, &str)| match (is_mention, name.contains(' ')) {
        (false, _) => Choice::new(name, "", name.clone()),
        (true, true) => Choice::new(name, what, format!("@\"{name}\" ")),
        (true, false) => Choice::new(name, what, format!("@{name} ")),
    };
    let best = |all: &'_ [String]| fuzzy(word, all.iter().map(String::as_str));
    let tabs = best(tabs).into_iter().map(|at| (&tabs[at], "tab"));
    let files = best(&sources.files).into_iter().map(|at| (&sources.files[at], "file"));
    tabs.chain(files).take(MOST_CHOICES).map(choice).collect()
}
