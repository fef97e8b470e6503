//! What the engine reads: a model's replies, and the user's messages.

#[path = "../../plugins/export/src/page.rs"]
mod page;

use std::sync::LazyLock;

use cas_api::{Author, GoalAction, GoalId, Kind, SessionId, Update};
use cas_engine::parsers;
use cas_ports::Patterns;
use cas_ports::{CommandListing, Finish, StopReason};
use cas_router::{command, goal, mentions, slash};
use cas_store::Tab;
use cas_tabs::{
    contracts::{self, Approved},
    extract::{
        fences,
        patch::{self, Patched},
        preview::Preview,
        task::EditTask,
        whole_file,
    },
    titles::{self, Title},
};

use crate::input::{pieces, text, texts};

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    #[derive(serde::Deserialize)]
    struct Defaults {
        patterns: Patterns,
    }
    let defaults = toml::from_str::<Defaults>(include_str!("../../host/cli/defaults.toml"));
    defaults.expect("the defaults are valid").patterns
});

fn tab(title: &str, kind: Kind) -> Tab {
    Tab::new(SessionId(String::new()), title, kind)
}

/// A reply, and the text that it is an edit of, if any.
pub fn reply(bytes: &[u8]) {
    let [reply, base] = texts(bytes);
    let mut blocks = fences::blocks(&reply);
    for block in &mut blocks {
        block.language = block.tag.clone();
    }
    let finish =
        Finish { reason: StopReason::End, detail: String::new(), usage: None, parts: Vec::new() };
    let kind = Kind::ALL[bytes.len() % Kind::ALL.len()];
    for tab in [tab("", Kind::Code), tab("", kind)] {
        let text = Some(base.as_str()).filter(|base| !base.is_empty());
        let job = EditTask { request: "", tab: &tab, text, part: 0..base.len() };
        let checked = Approved::reply(&reply, &blocks, &finish, Author::User, &job, &PATTERNS);
        let Ok((approved, _)) = checked else { continue };
        assert!(!approved.text().trim().is_empty());
        let is_given = |c: char| c == '\n' || reply.contains(c) || base.contains(c);
        assert!(approved.text().chars().all(is_given), "nothing is made up");
    }
}

/// Nothing in a text can close the fence that it is put in.
pub fn fences(bytes: &[u8]) {
    let content = text(bytes);
    fences::blocks(&content);
    let content = content.replace(['\r', '\u{feff}'], "");
    let blocks = fences::blocks(&cas_text::fenced(&content, "rust"));
    let [only] = &blocks[..] else { panic!("there are {} blocks", blocks.len()) };
    assert!(only.balanced);
    assert_eq!(only.text, content.trim_end_matches('\n'));
}

pub fn preview(bytes: &[u8]) {
    let reply = text(bytes);
    let [whole, cut] = [vec![reply.as_str()], pieces(&reply)].map(|deltas| {
        let (mut preview, mut shown) = (Preview::default(), String::new());
        for delta in deltas {
            match preview.push(delta) {
                Some(Update::Replace { text }) => shown = text,
                Some(Update::Text { text }) => shown.push_str(&text),
                _ => {}
            }
        }
        shown
    });
    assert_eq!(whole, cut);
    assert!(reply.contains(whole.as_str()));
}

/// A text, a patch, and a quotation. Putting that in its own place changes no byte.
pub fn patch(bytes: &[u8]) {
    let [base, reply, quoted] = texts(bytes);
    let _ = patch::apply(&base, &reply);
    let quoted = quoted.replace(['<', '=', '>', '\r'], "");
    let quoted = quoted.trim_end();
    let same = format!("<<<<<<< SEARCH\n{quoted}\n=======\n{quoted}\n>>>>>>> REPLACE\n");
    if let Ok(Patched::InPlaces(text) | Patched::Wholly(text)) = patch::apply(&base, &same) {
        assert_eq!(text, base);
    }
}

pub fn elision(bytes: &[u8]) {
    let [base, new] = texts(bytes);
    let check = |base: &str, new: &str| contracts::check_no_elision(base, new, &PATTERNS);
    assert_eq!(check(&base, &new), check(&base.replace('\n', "\r\n"), &new));
    assert_eq!(check(&base, &base), Ok(()));
    assert_eq!(check("", &new), Ok(()), "nothing can have gone missing");
}

/// A message, and the name of a plugin's command.
pub fn slash(bytes: &[u8]) {
    let [message, name] = texts(bytes);
    let (plugin, bare) = ("acme/shout".to_owned(), Some(vec!["*.*".to_owned(), String::new()]));
    let commands =
        [CommandListing { plugin, name, has_name: true, bare, ..CommandListing::default() }];
    let in_full = format!("/acme/shout:{} ", commands[0].name);
    assert!(command::find(&commands, &in_full).is_some(), "that always reaches it");
    if let Some((_, rest)) = command::find(&commands, &message) {
        assert!(message.contains(rest));
    }
    let Some((_, rest)) = slash::parse(&message) else {
        let known = slash::refuse_unknown(&message, &commands);
        assert!(known.is_ok() || message.starts_with('/'));
        return;
    };
    assert!(message.ends_with(rest));
    slash::order(rest);
    if let Some((_, has_network, ..)) = slash::run_line(rest) {
        let line = rest.split('\n').next().unwrap_or_default();
        assert!(!has_network || line.split_whitespace().any(|word| word == "--net"));
        let as_argument = format!("-- {rest}");
        assert!(matches!(slash::run_line(&as_argument), Some((_, false, ..))));
    }
    if let Some(server) = parsers::server(rest) {
        assert_eq!(server.url.as_deref(), rest.split_whitespace().next());
    }
}

/// A message, and a tab's title.
pub fn mentions(bytes: &[u8]) {
    let [message, name] = texts(bytes);
    let title = Title::of(&tab(&name, Kind::Document).label());
    for (at, named) in mentions::at_names(&message).take(40) {
        let after = message[at..].strip_prefix('@').expect("a mention starts there");
        assert!(after.strip_prefix('"').unwrap_or(after).starts_with(named));
        title.fit(named);
    }
    title.fit(&message);
    let words = titles::words(&message);
    assert!(!title.stands_in(&words) || titles::could_spell(&words.concat(), &name));
    assert!(title.is(&name));
    if title.bytes() > 0 && name.len() <= 200 && !name.contains('|') {
        assert!(title.fit(&name).is_some() && title.starts_with(&name));
    }
}

pub fn goal(bytes: &[u8]) {
    let words = text(bytes);
    let _ = goal::parse(&words);
    if let Ok((goal, Some(item))) = GoalId::with_item(&words) {
        assert_eq!(GoalId::with_item(&format!("{goal}.{item}")), Ok((goal, Some(item))));
    }
    let command = words.replace('"', "");
    let added = goal::parse(&format!("add mend it --verify \"{command}\" --protect tests"));
    let Ok(GoalAction::Add(new)) = added else { panic!("a quoted command may be anything") };
    assert_eq!(new.checks.and_then(|checks| checks.verify), Some(command));
    assert_eq!(new.protect, ["tests"]);
}

/// Markdown and a title. The page loads nothing and runs nothing.
pub fn export(bytes: &[u8]) {
    let [markdown, title] = texts(bytes);
    let [page, empty] =
        [page::page(&title, &markdown), page::page("", "")].map(|it| it.to_lowercase());
    for markup in
        ["<script", "<img", "<iframe", "<style", "<a href=\"javascript:", "<a href=\"data:"]
    {
        assert_eq!(page.matches(markup).count(), empty.matches(markup).count(), "{markup}");
    }
}

/// A file, and a small model's reply. How the file was saved makes no difference.
pub fn whole_file(bytes: &[u8]) {
    let [file, reply] = texts(bytes);
    let file = file.replace(['\r', '\u{feff}'], "");
    let saved = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    let new = whole_file::from_reply(&reply, &file);
    assert_eq!(whole_file::from_reply(&reply, &saved), new);
    assert!(new.ok().flatten().is_none_or(|it| !it.trim().is_empty()), "no file is emptied");
}
