//! Implements `/template`, which makes a new tab from a prepared text without asking a model.

use std::sync::Arc;

use cas_api::{Code, Error, Kind, Outcome};
use cas_ports::{Runners, Source, Template, recognise};
use cas_session::{blocking::blocking, session::Session, tab_files::guess_kind};
use cas_store::Tab;
use cas_tabs::contracts::Approved;

/// Makes a tab from a template. `words` are its name, or one word of it, and then the tab's title.
pub async fn start(
    runners: &[Arc<dyn Runners>],
    session: &Session,
    words: String,
) -> Result<Outcome, Error> {
    let env = session.env.clone();
    let names = blocking(move || Ok(env.templates.names())).await?;
    let list = format!("templates: {}", names.join(", "));
    if words.is_empty() {
        return Ok(Outcome::Text { text: list });
    }
    let unknown = || {
        Error::usage(Code::Template, format!("no one template is called \"{words}\"")).hint(list)
    };
    let (name, title) = choose(&names, &words).ok_or_else(unknown)?;
    let (env, name) = (session.env.clone(), name.to_owned());
    let Template { file_name, text } = blocking(move || env.templates.read(&name)).await?;

    let today = jiff::Zoned::now().date().to_string();
    let text = text.replace("{{date}}", &today).replace("{{title}}", &title);
    let kind = guess_kind(runners, &file_name, &text).await?;
    let source = Source { content: text, tag: None, name: file_name };
    let language = recognise(runners, &source).await?.filter(|_| kind == Kind::Code);
    let language = language.map(|it| it.name);
    let tab = Tab { language, ..Tab::new(session.id().clone(), &title, kind) };
    let new = Approved::by_user(source.content)?;
    session.write(move |tx| tx.write(&tab, &new, "from a template")).await
}

/// Returns the name of the template that `words` select, and the title for the new tab.
pub fn choose<'n>(names: &'n [String], words: &str) -> Option<(&'n str, String)> {
    let words: Vec<_> = words.split_whitespace().collect();
    let parts = |name: &'n str| name.split(['-', '_', ' ']);
    let longest = names.iter().map(|name| parts(name).count()).max().unwrap_or(0);
    let in_full = (1..=words.len().min(longest)).rev().find_map(|used| {
        let typed = words[..used].join("-").to_lowercase().replace('_', "-");
        Some((names.iter().find(|name| name.replace(['_', ' '], "-") == typed)?, used))
    });
    let first = words.first()?.to_lowercase();
    let mut by_word = names.iter().filter(|name| parts(name).any(|part| part == first));
    let (name, used) =
        in_full.or_else(|| Some((by_word.next().filter(|_| by_word.next().is_none())?, 1)))?;
    let capitalised = |part: &str| {
        let (head, tail) = part.split_at(part.ceil_char_boundary(1));
        head.to_uppercase() + tail
    };
    let title = match &words[used..] {
        [] => parts(name).map(capitalised).collect::<Vec<_>>().join(" "),
        given => given.join(" "),
    };
    Some((name, title))
}
