//! Which tabs are secret, and the guard that keeps a mask out of the user's files.

use std::path::Path;

use cas_api::{Code, Error, MAX_TEXT_BYTES};
use cas_store::{Read, Tab};
use cas_text::{
    credentials::MASK,
    secrets::{has_secret_name, is_secret, may_be_key},
};

fn name(tab: &Tab) -> &Path {
    tab.file.as_ref().map_or(tab.title.as_ref(), |file| &file.path)
}

/// Whether the title is a secret file's name. A tab that was opened through a link is titled after
/// the link, with a number added if that title was taken.
fn has_secret_title(tab: &Tab) -> bool {
    let title = tab.title.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end();
    tab.file.is_some() && has_secret_name(title.as_ref())
}

/// Whether a tab with this text is secret, judging by its title, its file's name and the text.
pub fn is_secret_tab(tab: &Tab, text: &str) -> bool {
    has_secret_title(tab) || is_secret(name(tab), text.as_bytes())
}

/// Whether a stored tab is secret. Its text is read only if its name leaves a doubt.
pub fn holds_secret(read: &Read, tab: &Tab) -> bool {
    let has_key =
        || read.content(&tab.id, tab.version).map_or(true, |text| is_secret_tab(tab, &text));
    has_secret_title(tab)
        || has_secret_name(name(tab))
        || (tab.file.is_some() && may_be_key(name(tab)) && has_key())
}

/// Fails if saving `text` would put a mask into a file.
pub fn check_saved(path: &Path, text: &str) -> Result<(), Error> {
    if !text.contains(MASK) {
        return Ok(());
    }
    let old = cas_os::files::read_text(path, MAX_TEXT_BYTES).unwrap_or_default();
    let is_new_mask = |line: &str| line.contains(MASK) && !old.lines().any(|it| it == line);
    let stray =
        text.lines().position(is_new_mask).map(|at| cas_text::credentials::StrayMask(at + 1));
    stray.map_or(Ok(()), |stray| {
        Err(Error::failed(Code::NoMask, stray).hint("Type the credential there first."))
    })
}
