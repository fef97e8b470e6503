//! `/today`.

use cas_sdk::{
    command::{Block, Reply, say},
    workspaces::{self, Change, Tab},
};

const MOST_ITEMS_OF_A_TAB: usize = 30;

pub fn gather() -> Reply {
    let (tabs, mut open) = (workspaces::tabs()?, Vec::new());
    for tab in tabs.iter().filter(|tab| tab.kind != "code") {
        let text = workspaces::read(&tab.id)?;
        let mut items: Vec<_> = unfinished(&text, tab.kind == "list").map(str::to_owned).collect();
        if let Some(more @ 1..) = items.len().checked_sub(MOST_ITEMS_OF_A_TAB) {
            items.splice(MOST_ITEMS_OF_A_TAB.., [format!("and {more} more")]);
        }
        if !items.is_empty() {
            open.extend([Block::Markdown(format!("**{}**", tab.title)), Block::Items(items)]);
        }
    }
    let changes = workspaces::recent(1)?;
    let yesterday: Vec<_> = tabs.iter().filter_map(|tab| summary(tab, &changes)).collect();
    if open.is_empty() && yesterday.is_empty() {
        return say("Nothing is unfinished in the open tabs, and none of them changed yesterday.");
    }
    let heading =
        |text: &str, is_needed: bool| is_needed.then(|| Block::Markdown(format!("## {text}")));
    let mut reply: Vec<_> =
        heading("Unfinished", !open.is_empty()).into_iter().chain(open).collect();
    reply.extend(heading("Yesterday", !yesterday.is_empty()));
    reply.push(Block::Items(yesterday));
    Ok(reply)
}

/// An empty box anywhere, and in a list each item that is not ticked or struck out.
fn unfinished(text: &str, is_list: bool) -> impl Iterator<Item = &str> {
    let mut in_code = false;
    text.trim_start_matches('\u{feff}').lines().filter_map(move |line| {
        let line = line.trim();
        in_code ^= line.starts_with("```");
        let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let marks: &[char] =
            if after_number.len() < line.len() { &['.', ')'] } else { &['-', '*', '+'] };
        let item = after_number.strip_prefix(marks)?.strip_prefix(' ')?.trim();
        let is_done = ["[x]", "[X]", "~~"].iter().any(|mark| item.starts_with(mark));
        let item = item.strip_prefix("[ ]").or(Some(item).filter(|_| is_list && !is_done))?.trim();
        Some(item).filter(|item| !in_code && !item.is_empty())
    })
}

fn summary(tab: &Tab, changes: &[Change]) -> Option<String> {
    let own = changes.iter().filter(|change| change.tab == tab.id && change.days_ago == 1);
    let mut notes: Vec<_> = own.map(|change| &*change.note).collect();
    notes.dedup();
    (!notes.is_empty()).then(|| format!("**{}**: {}", tab.title, notes.join("; ")))
}
