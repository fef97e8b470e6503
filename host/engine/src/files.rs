//! Tabs and the user's files. A tab holds a file's exact text, BOM and line ends included.

use std::{
    fmt::Display,
    fs::File,
    io::{self, Read as _},
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Error, Kind, MAX_TEXT_BYTES, Outcome};
use cas_ports::{Disk, Runners};
use cas_store::{Binding, Tab};

use crate::{
    actions::guess_kind,
    blocking,
    contracts::{self, Approved, Rule},
    desk::{self, Desk},
    session::Session,
};

const EXPORT_NAME_CHARS: usize = 60;

/// Reads text for a tab or a prompt, and stops as soon as it is past the limit.
pub fn read_text(source: impl io::Read, what: impl Display) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = source.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|cause| Error::failed("file", format!("cannot read {what}: {cause}")))?;
    contracts::check_size(bytes.len(), &what)?;
    let text = String::from_utf8(bytes)
        .map_err(|cause| Rule::IsText.broken(format!("{what} is not UTF-8 text: {cause}")))?;
    contracts::check_text(&text, what)?;
    Ok(text)
}

/// Binds a new tab to the file, or brings the file's changes into the tab that is bound to it.
pub async fn open(
    runners: &[Arc<dyn Runners>],
    disk: Arc<dyn Disk>,
    session: &Session,
    path: PathBuf,
) -> Result<Outcome, Error> {
    let (path, text) = blocking(move || {
        let (path, file) = disk.open(&path)?;
        require_regular(file.metadata().is_ok_and(|about| about.is_file()), &path)?;
        read_text(file, path.display()).map(|text| (path, text))
    })
    .await?;
    let title = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let kind = guess_kind(runners, &title, &text).await?;
    session.write(move |desk| take_in(desk, path, &title, kind, text)).await
}

fn take_in(
    desk: &mut Desk,
    path: PathBuf,
    title: &str,
    kind: Kind,
    text: String,
) -> Result<Outcome, Error> {
    let bound = |tab: Tab| Some((tab.file.clone().filter(|file| file.path == path)?.version, tab));
    let (tab, merged) = match desk.store.tabs(&desk.session.id)?.into_iter().find_map(bound) {
        None => (Tab::new(desk.session.id.clone(), title, kind), None),
        Some((synced, tab)) => {
            let ancestor = desk.store.content(&tab.id, synced)?;
            if ancestor == text {
                return desk.reopen(&tab.id);
            }
            let current = desk.store.content(&tab.id, tab.version)?;
            let merged = desk::merge(&tab, &ancestor, &current, &text).map_err(|error| {
                error
                    .hint("`cas ws put` replaces the tab; `cas ws save --force` replaces the file.")
            })?;
            (tab, Some(merged).filter(|merged| *merged != text))
        }
    };
    // The file's own text becomes a version first, to be the ancestor of the next merge.
    let outcome = desk.write(&tab, &Approved::by_user(text)?, "read from the file")?;
    let mut tab = desk.tab(&tab.id)?;
    tab.file = Some(Binding { path, version: tab.version });
    desk.store.put_tab(&tab)?;
    merged.map_or(Ok(outcome), |text| {
        desk.write(&tab, &Approved::by_user(text)?, "merged with the file")
    })
}

pub async fn save(
    disk: Arc<dyn Disk>,
    session: &Session,
    tab: Tab,
    file: Option<PathBuf>,
    force: bool,
) -> Result<Outcome, Error> {
    let path = file.or(tab.file.clone().map(|file| file.path)).ok_or_else(|| {
        Error::usage("file", format!("\"{}\" has no file", tab.title))
            .hint("Name one: cas ws save NAME FILE")
    })?;
    let (id, version, title) = (tab.id.clone(), tab.version, tab.title.clone());
    let path = session
        .read(move |read, _| {
            // Resolved, so that saving writes through a link and does not replace it.
            let path = path.canonicalize().unwrap_or(path);
            let text = read.content(&tab.id, tab.version)?;
            if path.exists() && !force {
                let on_disk = read_file(&path)?;
                let synced = tab.file.filter(|file| file.path == path).map(|file| file.version);
                let synced = synced.map(|version| read.content(&tab.id, version)).transpose()?;
                let why = format_args!("{} has text that this tab has not seen", path.display());
                (Rule::FileUnchanged.require(on_disk == text || Some(on_disk) == synced, why))
                    .map_err(|e| {
                        e.hint("`cas ws open FILE` takes it in; --force overwrites it.")
                    })?;
            }
            disk.replace(&path, &text)
        })
        .await?;
    let report = format!("saved \"{title}\" to {}", path.display());
    let bind = move |desk: &mut Desk| {
        let mut tab = desk.tab(&id)?;
        // To another file than its own, a save is only a copy.
        if tab.file.as_ref().is_none_or(|file| file.path == path) {
            tab.file = Some(Binding { path, version });
            desk.store.put_tab(&tab)?;
        }
        Ok(Outcome::Report { report })
    };
    session.write(bind).await
}

pub async fn export(
    runners: &[Arc<dyn Runners>],
    disk: Arc<dyn Disk>,
    session: &Session,
    tab: Tab,
    directory: PathBuf,
) -> Result<Outcome, Error> {
    let (title, kind) = (tab.title.clone(), tab.kind);
    let source = session.source(tab).await?;
    let extension = match kind {
        Kind::Code => crate::recognise(runners, &source)
            .await?
            .map_or("txt".into(), |language| language.extension),
        Kind::Document | Kind::List => "md".into(),
    };
    let stem = file_name(title.strip_suffix(&format!(".{extension}")).unwrap_or(&title));
    blocking(move || {
        let path =
            write_new(&*disk, &directory.join(stem), &file_name(&extension), &source.content)?;
        Ok(Outcome::Report { report: format!("exported \"{title}\" to {}", path.display()) })
    })
    .await
}

/// Letters and digits, joined by hyphens.
fn file_name(text: &str) -> String {
    let text: String = text.chars().take(EXPORT_NAME_CHARS).collect();
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    if words.is_empty() { "tab".into() } else { words.join("-").to_lowercase() }
}

fn write_new(disk: &dyn Disk, stem: &Path, extension: &str, text: &str) -> Result<PathBuf, Error> {
    let (mut path, mut number) = (stem.with_extension(extension), 1);
    loop {
        if let Some(written) = disk.create(&path, text)? {
            return Ok(written);
        }
        number += 1;
        path = format!("{}-{number}.{extension}", stem.display()).into();
    }
}

/// Only to compare with: its text goes nowhere.
fn read_file(path: &Path) -> Result<String, Error> {
    // Opening a pipe or a device could wait for ever.
    require_regular(path.is_file(), path)?;
    let failed = |cause| Error::failed("file", format!("cannot open {}: {cause}", path.display()));
    read_text(File::open(path).map_err(failed)?, path.display())
}

fn require_regular(is_regular: bool, path: &Path) -> Result<(), Error> {
    Rule::IsText.require(is_regular, format_args!("{} is not a regular file", path.display()))
}
