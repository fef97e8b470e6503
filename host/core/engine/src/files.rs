//! Tabs and the user's files. A tab holds a file's exact text, BOM and line ends included.

use std::{
    collections::HashMap,
    fmt::Display,
    fs::{File, Metadata},
    io::{self, Read as _},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use cas_api::{Author, Code, Error, Kind, MAX_TEXT_BYTES, Outcome, TabId};
use cas_checkpoint::{Change, Direction};
use cas_os::encoding::{self, Encoding};
use cas_ports::{Disk, Runners};
use cas_store::{Binding, Read, Tab};

use crate::{
    Home,
    actions::guess_kind,
    blocking,
    contracts::{self, Approved},
    desk::{self, Transaction, WriteOptions},
    router, secrets,
    session::Session,
};

/// A file that has changed this lately may be half written, and is left for the next look.
const SETTLING_TIME: Duration = Duration::from_millis(100);

/// The size and time of each tab's file when it was last read.
pub type Seen = HashMap<TabId, (u64, Option<SystemTime>)>;

/// Reads text for a tab or a prompt, and stops as soon as it is past the limit.
pub fn read_text(source: impl io::Read, what: impl Display) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = source.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|cause| Error::failed(Code::File, format!("cannot read {what}: {cause}")))?;
    contracts::check_size(bytes.len(), &what)?;
    let bytes = encoding::decode(bytes).0;
    Code::IsText.require(
        !bytes.contains(&0),
        format_args!("{what} is binary, or not UTF-8: it has a NUL byte"),
    )?;
    String::from_utf8(bytes)
        .map_err(|cause| Error::failed(Code::IsText, format!("{what} is not UTF-8 text: {cause}")))
}

/// Binds a new tab to the file, or brings the file's changes into the tab that is bound to it.
pub async fn open(
    runners: &[Arc<dyn Runners>],
    session: &Session,
    path: PathBuf,
) -> Result<Outcome, Error> {
    let (_in_step, home) = (session.files.lock().await, session.home.clone());
    // A link with a secret's name makes a secret of the file that it leads to.
    let secret_link = cas_text::secrets::has_secret_name(&path).then(|| path.clone());
    let (path, text) = blocking(move || read_through(&*home.disk, &path)).await?;
    if path.to_str().is_none() {
        let why =
            format!("{} cannot be opened as a tab, because its name is not UTF-8", path.display());
        return Err(Error::usage(Code::File, why).hint("Rename it, or pipe it into `cas ws put`."));
    }
    let title = secret_link
        .as_ref()
        .unwrap_or(&path)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let kind = guess_kind(runners, &title, &text).await?;
    let open = move |desk: &mut Transaction| {
        let tab = desk::bound_to(desk.store, &desk.session, &path)?.into_iter().next();
        let tab = tab.unwrap_or_else(|| Tab::new(desk.session.id.clone(), &title, kind));
        take_in(desk, &tab, path, text, Author::File)?.map_or_else(|| desk.reopen(&tab.id), Ok)
    };
    session.write(open).await
}

/// Takes in what others have written to the files of the open tabs.
pub async fn refresh(session: &Session) {
    let mut seen = session.files.lock().await;
    for tab in router::bound_tabs(session).unwrap_or_default() {
        let Some(about) = tab.file.as_ref().and_then(|file| file.path.metadata().ok()) else {
            if seen.remove(&tab.id).is_some() {
                session.notify(gone(&tab));
            }
            continue;
        };
        let stamp = (about.len(), about.modified().ok());
        if seen.get(&tab.id) == Some(&stamp) {
            continue;
        }
        if is_settling(&about) {
            tokio::time::sleep(SETTLING_TIME).await;
            let again = tab.file.as_ref().and_then(|file| file.path.metadata().ok());
            if again.is_none_or(|about| (about.len(), about.modified().ok()) != stamp) {
                continue;
            }
        }
        seen.insert(tab.id.clone(), stamp);
        match catch_up(session, tab.clone()).await {
            Ok(Some(Outcome::Tab { report, .. })) => {
                session.notify(format!("its file has changed: {report}"))
            }
            Ok(_) => {}
            Err(error) => {
                session.notify(format!("\"{}\" no longer follows its file: {error}", tab.title))
            }
        }
    }
}

/// What to tell the user of a tab whose file has been removed or renamed.
pub fn gone(tab: &Tab) -> String {
    format!("the file of \"{}\" is gone; /save writes it again", tab.title)
}

/// Removes a file, or fails if it no longer holds `old`. A checkpoint keeps that text.
pub fn remove(home: &Home, real: &Path, old: &str) -> Result<(), Error> {
    let failed =
        |cause| Error::failed(Code::File, format!("cannot remove {}: {cause}", real.display()));
    let after =
        Some(home.checkpoints.keep(&encoding_of(real).encode(old.as_bytes())).map_err(failed)?);
    let creation = Change { path: real.into(), before: None, after };
    home.disk.admit_write(real)?;
    home.checkpoints.restore(vec![creation], Direction::Undo, &|_| Ok(())).map_err(failed)?;
    Code::FileUnchanged
        .require(!real.exists(), format_args!("{} could not be removed", real.display()))
}

fn is_settling(about: &Metadata) -> bool {
    about.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < SETTLING_TIME))
}

/// It writes only if the file has news, and leaves the active tab as it is.
async fn catch_up(session: &Session, tab: Tab) -> Result<Option<Outcome>, Error> {
    let Some(Binding { path, version }) = tab.file.clone() else { return Ok(None) };
    let (home, id) = (session.home.clone(), tab.id.clone());
    let news = session.read(move |read, _| {
        let text = read_bound(&*home.disk, &path)?;
        Ok((text != read.content(&id, version)?).then_some((path, text)))
    });
    let Some((path, text)) = news.await? else { return Ok(None) };
    let write = move |desk: &mut Transaction| {
        let (before, tab) = (desk.session.clone(), desk.tab(&tab.id)?);
        let outcome = take_in(desk, &tab, path, text, Author::File)?;
        desk.session = before;
        Ok(outcome)
    };
    session.write(write).await
}

/// A tab is bound to a real path. A link that has taken its place may lead to any of the user's files.
pub fn require_unmoved(path: &Path) -> Result<(), Error> {
    let why = format_args!("{} has become a link", path.display());
    Code::FileUnchanged.require(path.ancestors().all(|step| !step.is_symlink()), why)
}

/// Brings a change that cas has made to a file into its tab. With a `kind`, one is opened if there is
/// none, and starts with the text from `before`.
pub fn follow(
    desk: &mut Transaction,
    path: PathBuf,
    (before, after): (Option<String>, String),
    author: Author,
    kind: Option<Kind>,
) -> Result<(), Error> {
    let bound = desk::bound_to(desk.store, &desk.session, &path)?.into_iter().next();
    let title = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut tab = match (bound, kind) {
        (Some(tab), _) if tab.open || kind.is_some() => tab,
        (None, Some(kind)) => Tab::new(desk.session.id.clone(), &title, kind),
        _ => return Ok(()),
    };
    if let Some(before) = before {
        take_in(desk, &tab, path.clone(), before, Author::File)?;
        tab = desk.tab(&tab.id)?;
    }
    take_in(desk, &tab, path, after, author).map(drop)
}

/// `None` if the file is as it was when the two were last in step.
fn take_in(
    desk: &mut Transaction,
    tab: &Tab,
    path: PathBuf,
    text: String,
    author: Author,
) -> Result<Option<Outcome>, Error> {
    let synced =
        tab.file.as_ref().map(|file| desk.store.content(&tab.id, file.version)).transpose()?;
    if synced.as_ref() == Some(&text) {
        return Ok(None);
    }
    let own = synced.as_ref().map(|_| desk.store.content(&tab.id, tab.version)).transpose()?;
    // The file's own text becomes a version first, to be the ancestor of the next merge.
    let options =
        WriteOptions { note: "read from the file", file: Some(&path), ..WriteOptions::default() };
    let outcome = desk.write_as(tab, &Approved::copied(text.clone(), author)?, options)?;
    let bound = desk.tab(&tab.id)?;
    let Some(own) = own.filter(|own| Some(own) != synced.as_ref() && *own != text) else {
        return Ok(Some(outcome));
    };
    let (note, ancestor) = ("merged with the file", synced.as_deref());
    let options = WriteOptions { note, ancestor, prevails: true, ..WriteOptions::default() };
    desk.write_as(&Tab { version: tab.version, ..bound }, &Approved::by_user(own)?, options)
        .map(Some)
}

/// The text of the file that a tab is bound to.
pub fn read_bound(disk: &dyn Disk, path: &Path) -> Result<String, Error> {
    require_unmoved(path)?;
    Ok(read_through(disk, path)?.1)
}

/// Makes a file hold `new`, or fails if it no longer holds `old`.
pub fn swap(home: &Home, real: &Path, old: &str, new: &str) -> Result<(), Error> {
    let encoding = encoding_of(real);
    let [old, new] = [old, new].map(|text| encoding.encode(text.as_bytes()));
    let (old, new) = (&*old, &*new);
    let write = || {
        let why = format_args!("{} has just been changed by another program", real.display());
        Code::FileUnchanged.require(home.disk.swap(real, old, new)?, why)
    };
    let failed =
        |cause| Error::failed(Code::File, format!("cannot write {}: {cause}", real.display()));
    home.checkpoints.write(None, (real, Some(old), new), write).map_err(failed)?
}

/// To another file than the tab's own, a save is only a copy.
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
    // Resolved, so that saving writes through a link and does not replace it.
    let path = path.canonicalize().unwrap_or(path);
    let id = tab.id.clone();
    if own.as_ref() == Some(&path) {
        if path.exists() && !force {
            catch_up(session, tab.clone()).await?;
        }
        let id = id.clone();
        session.write(move |desk| keep_style(desk, &id)).await?;
    }
    let home = session.home.clone();
    let written = session.read(move |read, _| {
        let tab = read.tab(&id)?.unwrap_or(tab);
        let text = read.content(&tab.id, tab.version)?;
        secrets::check_saved(&path, &text)?;
        match (!force && path.exists()).then(|| check_seen(read, &tab, &path, &text)).transpose()? {
            Some(on_disk) => swap(&home, &path, &on_disk, &text).map(|()| (path, tab)),
            None => {
                Ok((home.disk.replace(&path, &encoding_of(&path).encode(text.as_bytes()))?, tab))
            }
        }
    });
    let (path, tab) = written.await?;
    let report = format!("saved \"{}\" to {}", tab.title, path.display());
    let finish = move |desk: &mut Transaction| {
        if own.is_none_or(|own| own == path) {
            let file = Some(Binding { path, version: tab.version });
            desk.store.put_tab(&Tab { file, ..desk.tab(&tab.id)? })?;
        }
        Ok(Outcome::Report { report })
    };
    session.write(finish).await
}

/// A text that came whole from elsewhere gets the file's BOM and line ends back.
fn keep_style(desk: &mut Transaction, id: &TabId) -> Result<(), Error> {
    let (before, tab) = (desk.session.clone(), desk.tab(id)?);
    let Some(file) = &tab.file else { return Ok(()) };
    let (synced, text) =
        (desk.store.content(id, file.version)?, desk.store.content(id, tab.version)?);
    let styled = cas_text::in_style_of(&synced, &text);
    if styled != text {
        desk.write(&tab, &Approved::by_user(styled)?, "given the file's BOM and line ends")?;
        desk.session = before;
    }
    Ok(())
}

/// Fails if writing `text` would destroy any of the file's that the user has not decided on.
/// Returns the file's text.
fn check_seen(read: &Read, tab: &Tab, path: &Path, text: &str) -> Result<String, Error> {
    let on_disk = read_file(path)?;
    let synced = tab.file.as_ref().filter(|file| file.path == path);
    let synced = synced.map(|file| read.content(&tab.id, file.version)).transpose()?;
    let why = format_args!("{} has text that this tab has not seen", path.display());
    (Code::FileUnchanged.require(on_disk == text || Some(&on_disk) == synced.as_ref(), why))
        .map_err(|error| error.hint("Save with --force to overwrite it."))?;
    let waits = desk::offers(read, tab)?.iter().any(|offer| offer.author == Author::File);
    let why = format_args!("the same lines were changed in {} and in the tab", path.display());
    (Code::FileUnchanged.require(!waits || synced.is_none(), why)).map_err(|error| {
        error.hint("/keep takes the file's lines and /discard keeps yours. Then save again.")
    })?;
    Ok(on_disk)
}

pub fn open_regular(disk: &dyn Disk, path: &Path) -> Result<(PathBuf, File), Error> {
    let (path, file) = disk.open(path)?;
    require_regular(file.metadata().is_ok_and(|about| about.is_file()), &path)?;
    Ok((path, file))
}

fn read_through(disk: &dyn Disk, path: &Path) -> Result<(PathBuf, String), Error> {
    let (path, file) = open_regular(disk, path)?;
    read_text(file, path.display()).map(|text| (path, text))
}

/// Only to compare with: its text goes nowhere.
fn read_file(path: &Path) -> Result<String, Error> {
    // Opening a pipe or a device could wait for ever.
    require_regular(path.is_file(), path)?;
    let failed =
        |cause| Error::failed(Code::File, format!("cannot open {}: {cause}", path.display()));
    read_text(File::open(path).map_err(failed)?, path.display())
}

fn require_regular(is_regular: bool, path: &Path) -> Result<(), Error> {
    Code::IsText.require(is_regular, format_args!("{} is not a regular file", path.display()))
}

fn encoding_of(path: &Path) -> Encoding {
    Encoding::of(&first_bytes(path, 2))
}

/// The start of a regular file, to tell what kind it is. It goes nowhere.
pub fn start_of(path: &Path, bytes: usize) -> Vec<u8> {
    encoding::decode_start(first_bytes(path, bytes))
}

fn first_bytes(path: &Path, bytes: usize) -> Vec<u8> {
    let mut start = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(bytes as u64).read_to_end(&mut start));
    }
    start
}
