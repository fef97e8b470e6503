//! Opens files as tabs, saves tabs, and brings in what other programs write to their files.

use std::{fs::Metadata, path::PathBuf, sync::Arc, time::Duration};

use cas_api::{Author, Code, Completed, Error, Kind, Outcome};
use cas_os::paths::RealPath;
use cas_ports::{Runners, Source, recognise};
use cas_store::{Binding, Tab};
use cas_tabs::{
    binding::{check_seen, keep_style, take_in},
    disk::{encoding_of, read_bound, read_through, require_unmoved, swap},
    extract::lines::is_list_item,
    query, secrets,
    transaction::Transaction,
};

use crate::{blocking::blocking, session::Session};

/// A file that changed more recently than this may be half written, so reading it is put off.
const SETTLING_TIME: Duration = Duration::from_millis(100);

/// Binds a new tab to the file, or brings the file's changes into the tab that is bound to it.
pub async fn open(
    runners: &[Arc<dyn Runners>],
    session: &Session,
    path: PathBuf,
) -> Result<Outcome, Error> {
    let (_in_step, env) = (session.files.lock().await, session.env.clone());
    // A link with a secret's name makes a secret of the file that it leads to.
    let secret_link = cas_text::secrets::has_secret_name(&path).then(|| path.clone());
    let (path, text) = blocking(move || read_through(&*env.disk, &path)).await?;
    if path.to_str().is_none() {
        let why =
            format!("{} cannot be opened as a tab, because its name is not UTF-8", path.display());
        return Err(Error::usage(Code::File, why).hint("Rename it, or pipe it into `cas ws put`."));
    }
    let name = secret_link.as_ref().unwrap_or(&path).file_name();
    let title = name.unwrap_or_default().to_string_lossy().into_owned();
    let kind = guess_kind(runners, &title, &text).await?;
    let open = move |tx: &mut Transaction| {
        let tab = query::bound_to(tx.store, &tx.session, &path)?.into_iter().next();
        let tab = tab.unwrap_or_else(|| Tab::new(tx.session.id.clone(), &title, kind));
        take_in(tx, &tab, path, text, Author::File)?.map_or_else(|| tx.reopen(&tab.id), Ok)
    };
    session.write(open).await
}

/// Merges into the open tabs what other programs have written to their files.
pub async fn refresh(session: &Session) {
    let mut seen = session.files.lock().await;
    let is_command_running = session.commands.try_write().is_err();
    for tab in session.bound_tabs().unwrap_or_default() {
        // What a command has half written would clash with the user's unsaved changes.
        if is_command_running && tab.is_unsaved() {
            continue;
        }
        let Some(about) = tab.file.as_ref().and_then(|file| file.path.metadata().ok()) else {
            if seen.remove(&tab.id).is_some() {
                session.notify(gone(&tab));
            }
            continue;
        };
        let stamp = (about.len(), about.modified().ok());
        if seen.get(&tab.id) == Some(&stamp) || is_settling(&about) {
            continue;
        }
        seen.insert(tab.id.clone(), stamp);
        let notice = match catch_up(session, tab.clone()).await {
            Ok(Some(outcome)) => format!("its file has changed: {}", outcome.report()),
            Ok(None) => continue,
            Err(error) => format!("\"{}\" no longer follows its file: {error}", tab.title),
        };
        session.notify(notice);
    }
}

/// Like [`refresh`], but first gives a file that has only just changed the time to settle.
pub async fn settle_and_refresh(session: &Session) {
    let files = session.bound_tabs().unwrap_or_default().into_iter().filter_map(|tab| tab.file);
    if files.flat_map(|file| file.path.metadata()).any(|about| is_settling(&about)) {
        tokio::time::sleep(SETTLING_TIME).await;
    }
    refresh(session).await;
}

/// Returns the notice for a tab whose file has been removed or renamed.
pub fn gone(tab: &Tab) -> String {
    format!("the file of \"{}\" is gone; /save writes it again", tab.title)
}

fn is_settling(about: &Metadata) -> bool {
    about.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < SETTLING_TIME))
}

/// Merges the file's changes into its tab, if there are any, without changing the active tab.
async fn catch_up(session: &Session, tab: Tab) -> Result<Option<Outcome>, Error> {
    let Some(Binding { path, version }) = tab.file.clone() else { return Ok(None) };
    let (env, id) = (session.env.clone(), tab.id.clone());
    let news = session.read(move |read, _| {
        let text = read_bound(&*env.disk, &path)?;
        Ok((text != read.content(&id, version)?).then_some((path, text)))
    });
    let Some((path, text)) = news.await? else { return Ok(None) };
    let write = move |tx: &mut Transaction| {
        let (before, tab) = (tx.session.clone(), tx.tab(&tab.id)?);
        let outcome = take_in(tx, &tab, path, text, Author::File)?;
        tx.session = before;
        Ok(outcome)
    };
    session.write(write).await
}

/// Saves a tab to `file` or to its own file. A tab that has another file stays bound to that.
pub async fn save(
    session: &Session,
    tab: Tab,
    file: Option<PathBuf>,
    force: bool,
) -> Result<Outcome, Error> {
    let (_in_step, own) = (session.files.lock().await, tab.file.clone().map(|file| file.path));
    let path = file.or(own.clone()).ok_or_else(|| {
        Error::usage(Code::File, format!("\"{}\" has no file", tab.title))
            .hint("Name one: /save FILE, or cas ws save NAME FILE")
    })?;
    own.iter().filter(|&own| *own == path).try_for_each(|own| require_unmoved(own))?;
    // The path is resolved, so that saving writes through a link and does not replace it.
    let path = path.real_path().unwrap_or(path);
    let id = tab.id.clone();
    if own.as_ref() == Some(&path) {
        if path.exists() && !force {
            catch_up(session, tab.clone()).await?;
        }
        let id = id.clone();
        session.write(move |tx| keep_style(tx, &id)).await?;
    }
    let env = session.env.clone();
    let written = session.read(move |read, _| {
        let tab = read.tab(&id)?.unwrap_or(tab);
        let text = read.content(&tab.id, tab.version)?;
        secrets::check_saved(&path, &text)?;
        if !force && path.exists() {
            let on_disk = check_seen(read, &tab, &path, &text)?;
            return swap(env.files(), &path, &on_disk, &text).map(|()| (path, tab));
        }
        Ok((env.disk.replace(&path, &encoding_of(&path).encode(text.as_bytes()))?, tab))
    });
    let (path, tab) = written.await?;
    let done = Completed::Saved { title: tab.title.clone(), path: path.clone() };
    let finish = move |tx: &mut Transaction| {
        if own.is_none_or(|own| own == path) {
            let file = Some(Binding { path, version: tab.version });
            tx.store.put_tab(&Tab { file, ..tx.tab(&tab.id)? })?;
        }
        Ok(done.into())
    };
    session.write(finish).await
}

/// Guesses code if a runner recognises the text, a list for only items and headings, else a document.
pub async fn guess_kind(
    runners: &[Arc<dyn Runners>],
    name: &str,
    text: &str,
) -> Result<Kind, Error> {
    let source = Source { content: text.to_owned(), tag: None, name: name.to_owned() };
    if recognise(runners, &source).await?.is_some() {
        return Ok(Kind::Code);
    }
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
    let is_list = lines.peek().is_some() && lines.all(is_list_item);
    Ok(if is_list { Kind::List } else { Kind::Document })
}
