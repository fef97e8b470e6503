//! A plan's steps, and the list tab that shows how far they have come.

use cas_sdk::{Error, workspaces};

const TITLE_CHARS: usize = 40;

pub struct Checklist {
    tab: String,
    pub steps: Vec<String>,
}

impl Checklist {
    pub fn create(task: &str, steps: Vec<String>) -> Result<Self, Error> {
        let task = task.replace(is_unfit_for_a_title, " ");
        let text = String::from_iter(steps.iter().map(|step| format!("- [ ] {step}\n")));
        let tab = workspaces::create(&format!("Plan: {task:.TITLE_CHARS$}"), "list", &text)?;
        Ok(Self { tab, steps })
    }

    pub fn mark_done(&self, at: usize) -> Result<(), Error> {
        self.replace_line(at, &format!("- [x] {}", self.steps[at]))
    }

    pub fn mark_skipped(&self, at: usize) -> Result<(), Error> {
        self.replace_line(at, &format!("- [ ] {} (skipped)", self.steps[at]))
    }

    /// Changes only the step's own line, so that the user's edits to the tab are kept. It does
    /// nothing if the user has changed that line or closed the tab.
    fn replace_line(&self, at: usize, new: &str) -> Result<(), Error> {
        if !workspaces::tabs()?.iter().any(|tab| tab.id == self.tab) {
            return Ok(());
        }
        let (text, old) = (workspaces::read(&self.tab)?, format!("- [ ] {}", self.steps[at]));
        let mut lines: Vec<&str> = text.split('\n').collect();
        let Some(index) = lines.iter().position(|line| *line == old) else { return Ok(()) };
        lines[index] = new;
        workspaces::update(&self.tab, &lines.join("\n"))
    }
}

/// A title is one line, with no control character and none that changes the direction of text.
fn is_unfit_for_a_title(c: char) -> bool {
    c.is_whitespace()
        || c.is_control()
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Returns the items of the first level of a numbered list.
pub fn numbered_items(reply: &str) -> Vec<String> {
    let step = |line: &str| {
        let line = line.trim_start_matches(['#', '*']);
        let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_numbered = line.len() > after_number.len();
        let words = after_number.strip_prefix(['.', ')', '、']).filter(|_| is_numbered)?;
        Some(words.replace("**", "").trim().to_owned()).filter(|words| !words.is_empty())
    };
    reply.lines().filter_map(step).collect()
}
