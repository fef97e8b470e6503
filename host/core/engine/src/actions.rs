//! Carries out every request that is not a message. A new request gets its match arm here.

use std::sync::Arc;

use cas_api::{Action, Code, Completed, Error, Kind, Outcome, SessionId, TabAction};
use cas_ports::{Runners, Services};
use cas_router::slash::menu;
use cas_session::{
    blocking::blocking, mode, session, session::Session, tab_files, tab_files::guess_kind,
};
use cas_store as store;
use cas_store::{Label, Read, Tab};
use cas_tabs::{
    contracts,
    contracts::Approved,
    disk::MOST_LISTED_FILES,
    history, query,
    query::existing,
    revise,
    transaction::{Step, TYPED, Transaction, WriteOptions},
};

use crate::{
    goals::requests,
    hooks::discover::discovered,
    model::{choice, spending},
    routing,
    turn::{OpenSession, Turn},
    workbench::{export, search},
};

/// Carries out an action. Tab actions still work if the `services` could not be loaded.
pub async fn perform(
    services: Result<Arc<Services>, Error>,
    open: &OpenSession,
    action: Action,
) -> Result<Outcome, Error> {
    let session = &open.session;
    let (env, directory) = (session.env.clone(), session.directory().to_owned());
    let runners = &services.as_ref().map(|it| it.runners.clone()).unwrap_or_default();
    let names = |names| Outcome::Names { names };
    let beside = || Ok::<_, Error>(Turn::in_background(services.clone()?, open.clone()));
    match action {
        Action::Route(mut prompt) => {
            routing::apply_mode(&mut prompt, session)?;
            let routed = routing::route_message(&beside()?, &prompt, &[]).await?;
            Ok(Outcome::Route(routed.route))
        }
        Action::Search(words) => Ok(Outcome::Hits {
            hits: session.read(move |read, _| search::search(read, &words)).await?,
        }),
        Action::ListCommands => {
            Ok(Outcome::Commands { commands: menu(&routing::every_command(&beside()?, "").await?) })
        }
        Action::ListSkills => {
            Ok(Outcome::Skills { skills: discovered(&beside()?).await.skills.clone() })
        }
        Action::ListFiles => {
            blocking(move || env.disk.list(&directory, MOST_LISTED_FILES)).await.map(names)
        }
        Action::ListModels => {
            choice::installed(&*beside()?.model_source().provider?).await.map(names)
        }
        Action::ListUsage => session.read(|read, _| spending::list_usage(read)).await,
        Action::ListSessions => {
            session
                .read(|read, _| Ok(Outcome::Sessions { sessions: search::sessions(read)? }))
                .await
        }
        Action::ListTabs { all } => session.read(move |read, own| list_tabs(read, own, all)).await,
        Action::SetMode { agent, autonomy } => {
            let services = services?;
            session.write(move |tx| mode::set(tx, &services, agent, autonomy)).await?;
            Ok(Outcome::Nothing)
        }
        Action::AddServer(name, server) => {
            session.servers.add(name, *server);
            Ok(Outcome::Nothing)
        }
        Action::Put { title, kind, text } => put(runners, session, title, kind, text).await,
        Action::OpenFile(path) => tab_files::open(runners, session, path).await,
        Action::KeepDraft(id) => session.write(move |tx| tx.keep_draft(id)).await,
        Action::DiscardDraft(id) => session.write(move |tx| tx.discard_draft(id)).await,
        Action::RenameSession(id, title) => rename_session(session, id, title).await,
        Action::DeleteSession(id) => session
            .delete(id.clone())
            .await
            .map(|()| Completed::DeletedSession { session: id }.into()),
        Action::Tab { name, action } => {
            let tab = session.read(move |read, own| query::find(read, own, &name)).await?;
            let open = OpenSession { session: session.for_session(&tab.session), ..open.clone() };
            on_tab(services, open, tab, action).await
        }
        Action::Goal(action) => {
            requests::perform(services.as_deref().map_err(Error::clone), session, action).await
        }
        Action::Open { .. }
        | Action::Send(_)
        | Action::Steer(_)
        | Action::Cancel
        | Action::Withdraw(_)
        | Action::Answer { .. }
        | Action::AwaitWatchers { .. }
        | Action::Complete { .. }
        | Action::Prepare => {
            Err(Error::failed(Code::Bug, format!("{action:?} is for the dispatcher")))
        }
    }
}

async fn on_tab(
    services: Result<Arc<Services>, Error>,
    open: OpenSession,
    tab: Tab,
    action: TabAction,
) -> Result<Outcome, Error> {
    let session = &open.session.clone();
    match action {
        TabAction::Select => {
            session.write(move |tx| tx.select(&tab.id)).await.map(|()| Outcome::Nothing)
        }
        TabAction::Undo | TabAction::Redo => {
            let step = if action == TabAction::Undo { Step::Undo } else { Step::Redo };
            let (_files_lock, env) = (session.files.lock().await, session.env.clone());
            session.write(move |tx| revise::step(tx, env.files(), &tab.id, step)).await
        }
        TabAction::Close => session.write(move |tx| tx.close(&tab.id)).await,
        TabAction::Reopen => session.write(move |tx| tx.reopen(&tab.id)).await,
        TabAction::Delete => session.write(move |tx| tx.delete(&tab.id)).await,
        TabAction::Restore(version) => session.write(move |it| it.restore(&tab.id, version)).await,
        TabAction::Write { base, previous, continues, text, writer } => {
            let (base, new) =
                (Tab { version: existing(&tab, base)?, ..tab }, Approved::by_user(text)?);
            let write = move |tx: &mut Transaction| {
                let (ancestor, writer) = (previous.as_deref(), Some(writer).filter(|&it| it != 0));
                let typed = WriteOptions { note: TYPED, prevails: true, ..WriteOptions::default() };
                tx.write_as(&base, &new, WriteOptions { ancestor, continues, writer, ..typed })
            };
            session.write(write).await
        }
        TabAction::Splice { base, bytes, text, note } => {
            let base = Tab { version: existing(&tab, base)?, ..tab };
            let (_files_lock, env) = (session.files.lock().await, session.env.clone());
            session
                .write(move |tx| revise::splice(tx, env.files(), base, bytes, &text, &note))
                .await
        }
        TabAction::SaveFile { file, force } => tab_files::save(session, tab, file, force).await,
        TabAction::Export { directory, format } => {
            export::export(services, open, tab, directory, format).await
        }
        TabAction::Read { version } => {
            let version = existing(&tab, version.unwrap_or(tab.version))?;
            let read = move |read: &Read, own: &store::Session| {
                let content = read.content(&tab.id, version)?;
                Ok(Outcome::Tab { tab: query::view(tab, own), content, change: None })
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

async fn rename_session(own: &Session, id: SessionId, title: String) -> Result<Outcome, Error> {
    contracts::check_title(&title)?;
    let is_own = id == *own.id();
    let rename = move |tx: &mut Transaction| {
        if tx.session.revision == 0 && !is_own {
            return Err(session::no_such(&tx.session.id));
        }
        let title = tx.session.title.insert(title.trim().to_owned());
        Ok(Completed::RenamedSession { title: title.clone() }.into())
    };
    own.for_session(&id).write(rename).await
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
        let is_it = |tab: &Label| tab.id.0 == name || query::same_title(&tab.title, name);
        Ok(read.tabs_where(&own.id, |tab| tab.open && is_it(tab))?.into_iter().next())
    };
    let name = title.clone();
    let needs_kind =
        kind.is_none() && session.read(move |r, own| named(r, own, &name)).await?.is_none();
    let guessed =
        if needs_kind { guess_kind(runners, &title, new.text()).await? } else { Kind::Document };
    let write = move |tx: &mut Transaction| {
        let tab = named(tx.store, &tx.session, &title)?;
        let tab = tab.unwrap_or_else(|| Tab::new(tx.session.id.clone(), &title, guessed));
        tx.write(&Tab { kind: kind.unwrap_or(tab.kind), ..tab }, &new, "put")
    };
    session.write(write).await
}

fn list_tabs(read: &Read, own: &store::Session, all: bool) -> Result<Outcome, Error> {
    let sessions = if all { read.sessions()? } else { vec![own.clone()] };
    let mut tabs = Vec::new();
    for session in &sessions {
        let listed = read.tabs_where(&session.id, |tab| all || tab.open)?;
        tabs.extend(listed.into_iter().map(|tab| query::view(tab, own)));
    }
    Ok(Outcome::Tabs { tabs })
}
