//! The requests that need no model and end quickly.

use std::{sync::Arc, time::Duration};

use cas_api::{
    Action, Author, DraftId, Error, Kind, Outcome, RequestId, SessionInfo, TabAction, VersionInfo,
};
use cas_ports::{Disk, Runners, Source};
use cas_store::{self as store, Draft, Read, Tab};
use similar::TextDiff;

use crate::{
    contracts::{self, Approved, Rule},
    desk::{self, Step},
    files,
    session::Session,
};

const DIFF_TIME: Duration = Duration::from_secs(5);

pub async fn perform(
    runners: &[Arc<dyn Runners>],
    disk: Arc<dyn Disk>,
    session: &Session,
    request: RequestId,
    action: Action,
) -> Result<Outcome, Error> {
    match action {
        Action::ListSessions => session.read(|read, _| list_sessions(read)).await,
        Action::ListTabs { all } => session.read(move |read, own| list_tabs(read, own, all)).await,
        Action::Put { title, kind, text } => put(runners, session, title, kind, text).await,
        Action::OpenFile(path) => files::open(runners, disk, session, path).await,
        Action::KeepDraft(id) => {
            allow_override(session, id, session.write(move |desk| desk.keep_draft(id)).await).await
        }
        Action::DiscardDraft(id) => session.write(move |desk| desk.discard_draft(id)).await,
        Action::Tab { name, action } => {
            let tab = session.read(move |read, own| desk::find(read, own, &name)).await?;
            on_tab(runners, disk, &session.or_other(&tab.session), request, tab, action).await
        }
        other => Err(Error::usage("request", format!("{other:?} is out of place here"))),
    }
}

async fn on_tab(
    runners: &[Arc<dyn Runners>],
    disk: Arc<dyn Disk>,
    session: &Session,
    request: RequestId,
    tab: Tab,
    action: TabAction,
) -> Result<Outcome, Error> {
    match action {
        TabAction::Select => {
            session.write(move |desk| desk.select(&tab.id)).await.map(|()| Outcome::Nothing)
        }
        TabAction::Undo => session.write(move |desk| desk.step(&tab.id, Step::Undo)).await,
        TabAction::Redo => session.write(move |desk| desk.step(&tab.id, Step::Redo)).await,
        TabAction::Delete => session.write(move |desk| desk.delete(&tab.id)).await,
        TabAction::Write { base, text } => {
            let version = existing(&tab, base)?;
            save(session, request, Tab { version, ..tab }, text).await
        }
        TabAction::SaveFile { file, force } => files::save(disk, session, tab, file, force).await,
        TabAction::Export { directory } => {
            files::export(runners, disk, session, tab, directory).await
        }
        TabAction::Read { version } => {
            let version = existing(&tab, version.unwrap_or(tab.version))?;
            let read = move |read: &Read, own: &store::Session| {
                let content = read.content(&tab.id, version)?;
                Ok(Outcome::Tab { tab: desk::view(tab, own), content, report: String::new() })
            };
            session.read(read).await
        }
        TabAction::History => session.read(move |read, _| history(read, &tab)).await,
        TabAction::Diff { from, to } => {
            session.read(move |read, _| diff(read, &tab, from, to)).await
        }
    }
}

/// If keeping a draft was refused over a clash, a second try goes through.
pub async fn allow_override(
    session: &Session,
    draft: DraftId,
    kept: Result<Outcome, Error>,
) -> Result<Outcome, Error> {
    match kept {
        Err(error) if error.code == Rule::CurrentBase.name() => {
            session.write(move |desk| desk.rebase_draft(draft)).await?;
            Err(error.hint("/keep once more replaces those changes; /undo would bring them back."))
        }
        kept => kept,
    }
}

/// Typing that cannot be merged becomes a draft, so that the refusal loses none of it.
async fn save(session: &Session, id: RequestId, base: Tab, text: String) -> Result<Outcome, Error> {
    let new = Approved::by_user(text)?;
    let write = move |desk: &mut desk::Desk| match desk.write(&base, &new, "edited") {
        Err(error) if error.code == Rule::CurrentBase.name() => {
            let (text, problem) = (new.text().to_owned(), Some(error.message.clone()));
            let draft =
                Draft { id, tab: base, author: Author::User, time: store::now(), text, problem };
            desk.store.put_draft(&draft)?;
            desk.rebase_draft(id)?;
            Ok(Err(error.hint("Your text is a draft now: /keep makes it the current version.")))
        }
        result => result.map(Ok),
    };
    session.write(write).await?
}

async fn put(
    runners: &[Arc<dyn Runners>],
    session: &Session,
    title: String,
    kind: Option<Kind>,
    text: String,
) -> Result<Outcome, Error> {
    contracts::check_title(&title)?;
    let new = Approved::by_user(text)?;
    let named = |read: &Read, own: &store::Session, name: &str| {
        let is_it = |tab: &Tab| tab.id.0 == name || desk::same_title(&tab.title, name);
        Ok(desk::open_tabs(read, own)?.into_iter().find(is_it))
    };
    let name = title.clone();
    let needs_kind =
        kind.is_none() && session.read(move |r, own| named(r, own, &name)).await?.is_none();
    let guessed =
        if needs_kind { guess_kind(runners, &title, new.text()).await? } else { Kind::Document };
    let write = move |desk: &mut desk::Desk| {
        let tab = named(desk.store, &desk.session, &title)?;
        let tab = tab.unwrap_or_else(|| Tab::new(desk.session.id.clone(), &title, guessed));
        desk.write(&Tab { kind: kind.unwrap_or(tab.kind), ..tab }, &new, "put")
    };
    session.write(write).await
}

/// Code if a runner recognises it, a list if it has only items and headings, else a document.
pub async fn guess_kind(
    runners: &[Arc<dyn Runners>],
    name: &str,
    text: &str,
) -> Result<Kind, Error> {
    let source = Source { content: text.to_owned(), tag: None, name: name.to_owned() };
    if crate::recognise(runners, &source).await?.is_some() {
        return Ok(Kind::Code);
    }
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
    let is_list = lines.peek().is_some() && lines.all(contracts::is_list_item);
    Ok(if is_list { Kind::List } else { Kind::Document })
}

fn existing(tab: &Tab, version: u64) -> Result<u64, Error> {
    let why = format_args!("\"{}\" has versions 1 to {}", tab.title, tab.version);
    Rule::TabExists.require((1..=tab.version).contains(&version), why).map(|()| version)
}

fn list_sessions(read: &Read) -> Result<Outcome, Error> {
    let mut sessions = Vec::new();
    for session in read.sessions()? {
        let tabs = desk::open_tabs(read, &session)?.into_iter().map(|tab| tab.title).collect();
        let store::Session { id, directory, updated, .. } = session;
        sessions.push(SessionInfo { id, directory: directory.into(), updated, tabs });
    }
    Ok(Outcome::Sessions { sessions })
}

fn list_tabs(read: &Read, own: &store::Session, all: bool) -> Result<Outcome, Error> {
    let sessions = if all { read.sessions()? } else { vec![own.clone()] };
    let mut tabs = Vec::new();
    for session in &sessions {
        let listed = read.tabs(&session.id)?.into_iter().filter(|tab| all || tab.open);
        tabs.extend(listed.map(|tab| desk::view(tab, own)));
    }
    Ok(Outcome::Tabs { tabs })
}

fn history(read: &Read, tab: &Tab) -> Result<Outcome, Error> {
    let info = |(version, store::Version { author, time, note, .. })| VersionInfo {
        version,
        author,
        time,
        note,
    };
    Ok(Outcome::History { versions: read.versions(&tab.id)?.into_iter().map(info).collect() })
}

fn diff(read: &Read, tab: &Tab, from: Option<u64>, to: Option<u64>) -> Result<Outcome, Error> {
    let to = existing(tab, to.unwrap_or(tab.version))?;
    let from = from.map_or(Ok(to - 1), |from| existing(tab, from))?;
    let old = if from == 0 { String::new() } else { read.content(&tab.id, from)? };
    let new = read.content(&tab.id, to)?;
    let label = |version| format!("{} (version {version})", tab.title);
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
    Ok(Outcome::Text { text: diff.unified_diff().header(&label(from), &label(to)).to_string() })
}
