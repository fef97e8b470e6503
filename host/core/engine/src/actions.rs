//! The requests that need no model and end quickly.

use std::sync::Arc;

use cas_api::{Action, Code, Error, Kind, Outcome, SessionId, TabAction, Typing};
use cas_ports::{Runners, Source};
use cas_store::{self as store, Label, Read, Tab};

use crate::{
    contracts::{self, Approved},
    desk::{self, Step, Transaction, WriteOptions, existing},
    export, files, history, revise,
    session::{self, Session},
};

pub async fn perform(
    runners: &[Arc<dyn Runners>],
    session: &Session,
    action: Action,
) -> Result<Outcome, Error> {
    match action {
        Action::ListTabs { all } => session.read(move |read, own| list_tabs(read, own, all)).await,
        Action::Put { title, kind, text } => put(runners, session, title, kind, text).await,
        Action::OpenFile(path) => files::open(runners, session, path).await,
        Action::KeepDraft(id) => session.write(move |desk| desk.keep_draft(id)).await,
        Action::DiscardDraft(id) => session.write(move |desk| desk.discard_draft(id)).await,
        Action::RenameSession(id, title) => rename_session(session, id, title).await,
        Action::DeleteSession(id) => {
            session.delete(id.clone()).await?;
            Ok(Outcome::Report { report: format!("deleted session {id}, with its chat and tabs") })
        }
        Action::Tab { name, action } => {
            let tab = session.read(move |read, own| desk::find(read, own, &name)).await?;
            on_tab(runners, &session.or_other(&tab.session), tab, action).await
        }
        other => Err(Error::usage(Code::Request, format!("{other:?} is out of place here"))),
    }
}

async fn on_tab(
    runners: &[Arc<dyn Runners>],
    session: &Session,
    tab: Tab,
    action: TabAction,
) -> Result<Outcome, Error> {
    match action {
        TabAction::Select => {
            session.write(move |desk| desk.select(&tab.id)).await.map(|()| Outcome::Nothing)
        }
        TabAction::Undo | TabAction::Redo => {
            let step = if action == TabAction::Undo { Step::Undo } else { Step::Redo };
            let (_in_step, home) = (session.files.lock().await, session.home.clone());
            session.write(move |desk| revise::step(desk, &home, &tab.id, step)).await
        }
        TabAction::Close => session.write(move |desk| desk.close(&tab.id)).await,
        TabAction::Reopen => session.write(move |desk| desk.reopen(&tab.id)).await,
        TabAction::Delete => session.write(move |desk| desk.delete(&tab.id)).await,
        TabAction::Restore(version) => session.write(move |it| it.restore(&tab.id, version)).await,
        TabAction::Write(typing) => session.write(move |desk| write(desk, tab, typing)).await,
        TabAction::Splice { base, bytes, text, note } => {
            let base = Tab { version: existing(&tab, base)?, ..tab };
            let (_in_step, home) = (session.files.lock().await, session.home.clone());
            session.write(move |desk| revise::splice(desk, &home, base, bytes, &text, &note)).await
        }
        TabAction::SaveFile { file, force } => files::save(session, tab, file, force).await,
        TabAction::Export { directory, format } => {
            export::export(runners, session, tab, directory, format).await
        }
        TabAction::Read { version } => {
            let version = existing(&tab, version.unwrap_or(tab.version))?;
            let read = move |read: &Read, own: &store::Session| {
                let content = read.content(&tab.id, version)?;
                let (tab, report) = (desk::view(tab, own), String::new());
                Ok(Outcome::Tab { tab, content, report, clashed: false })
            };
            session.read(read).await
        }
        TabAction::History => session.read(move |read, _| history::list(read, &tab)).await,
        TabAction::Diff { from, to } => {
            session.read(move |read, _| history::diff(read, &tab, from, to)).await
        }
        TabAction::Review => session.read(move |read, _| history::review(read, &tab)).await,
        TabAction::Compare { from, to } => {
            session.read(move |read, _| history::compare(read, &tab, from, to)).await
        }
    }
}

fn write(desk: &mut Transaction, tab: Tab, typing: Typing) -> Result<Outcome, Error> {
    let Typing { base, previous, continues, text, writer } = typing;
    let base = Tab { version: existing(&tab, base)?, ..tab };
    let (note, ancestor, writer) =
        (desk::TYPED, previous.as_deref(), Some(writer).filter(|&it| it != 0));
    let options = WriteOptions {
        note,
        ancestor,
        prevails: true,
        continues,
        writer,
        ..WriteOptions::default()
    };
    desk.write_as(&base, &Approved::by_user(text)?, options)
}

async fn rename_session(own: &Session, id: SessionId, title: String) -> Result<Outcome, Error> {
    contracts::check_title(&title)?;
    let is_own = id == *own.id();
    let rename = move |desk: &mut Transaction| {
        if desk.session.revision == 0 && !is_own {
            return Err(session::no_such(&desk.session.id));
        }
        let title = desk.session.title.insert(title.trim().to_owned());
        Ok(Outcome::Report { report: format!("renamed the session to \"{title}\"") })
    };
    own.or_other(&id).write(rename).await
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
        let is_it = |tab: &Label| tab.id.0 == name || desk::same_title(&tab.title, name);
        Ok(read.tabs_where(&own.id, |tab| tab.open && is_it(tab))?.into_iter().next())
    };
    let name = title.clone();
    let needs_kind =
        kind.is_none() && session.read(move |r, own| named(r, own, &name)).await?.is_none();
    let guessed =
        if needs_kind { guess_kind(runners, &title, new.text()).await? } else { Kind::Document };
    let write = move |desk: &mut Transaction| {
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

fn list_tabs(read: &Read, own: &store::Session, all: bool) -> Result<Outcome, Error> {
    let sessions = if all { read.sessions()? } else { vec![own.clone()] };
    let mut tabs = Vec::new();
    for session in &sessions {
        let listed = read.tabs_where(&session.id, |tab| all || tab.open)?;
        tabs.extend(listed.into_iter().map(|tab| desk::view(tab, own)));
    }
    Ok(Outcome::Tabs { tabs })
}
