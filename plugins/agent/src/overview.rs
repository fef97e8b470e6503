//! Tells a small model which files the project has, and where the names in its task occur. Such a
//! model rarely searches, and gives up when a search finds nothing.

use cas_sdk::project::{self, Query};

const MOST_FILES: usize = 40;
const MOST_TERMS: usize = 8;
const MOST_LINES: usize = 12;
const LONGEST_LINE: usize = 160;

/// Returns nothing if the project is empty or may not be searched.
pub fn of_project(task: &str) -> Option<String> {
    let search = |pattern| {
        let query =
            Query { path: String::new(), glob: None, pattern, ignore_case: false, context: 0 };
        project::search(&query).map(|found| found.files).unwrap_or_default()
    };
    let mut files = Vec::from_iter(search(None).into_iter().map(|file| file.path));
    files.sort_by_key(|path| path.matches('/').count());
    let more = if files.len() > MOST_FILES { ", and more" } else { "" };
    files.truncate(MOST_FILES);
    let mut text = format!("The project's files: {}{more}", files.join(", "));
    let terms = Vec::from_iter(terms(task).take(MOST_TERMS).map(cas_sdk::text::regex_escaped));
    let found = if terms.is_empty() { Vec::new() } else { search(Some(terms.join("|"))) };
    let lines = found.iter().flat_map(|file| {
        // A line is not cut, since a part of a credential would not be masked.
        let short = file.lines.iter().filter(|line| line.text.len() <= LONGEST_LINE);
        short.map(|line| format!("\n{}: {}", file.path, line.text.trim()))
    });
    let lines = String::from_iter(lines.take(MOST_LINES));
    if !lines.is_empty() {
        text += &format!("\n\nSearch results in those files:{lines}");
    }
    (!files.is_empty()).then_some(text)
}

/// Returns what the task quotes, and its words that are written like identifiers.
fn terms(task: &str) -> impl Iterator<Item = &str> {
    let quoted = ['"', '`'].into_iter().flat_map(|quote| task.split(quote).skip(1).step_by(2));
    let is_identifier =
        |word: &&str| word.contains('_') || word.chars().skip(1).any(char::is_uppercase);
    let words = task.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(is_identifier);
    quoted.chain(words).filter(|term| term.trim().len() >= 3 && !term.contains('\n'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_term_is_quoted_or_written_like_an_identifier() {
        let task = "Make `f(x)` in the Parser say \"no way\", and use MAX, to_text and isEven. OK?";
        let terms = Vec::from_iter(super::terms(task));
        assert_eq!(terms, ["no way", "f(x)", "MAX", "to_text", "isEven"]);
    }
}
