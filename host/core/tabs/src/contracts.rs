//! The rules that a text must pass to become a version of a tab.
//!
//! A transaction writes only an [`Approved`] text, and only this module makes one. A model's or a
//! plugin's text has to pass every check. The user's own text only has to be text, within the size limit.

use std::{borrow::Cow, fmt::Display};

use cas_api::{Author, Code, Error, Kind, MAX_TEXT_BYTES, is_unsafe};
use cas_ports::{Finish, Patterns};
use cas_store::Tab;
use cas_text::credentials::{MASK, mask, unmask};

use crate::{
    elision,
    extract::{
        code,
        fences::Block,
        lines::{filled_lines, is_list_item, styled_like},
        patch,
        patch::Patched,
        prose,
        task::EditTask,
    },
};

pub const MAX_TITLE_CHARS: usize = 200;
/// A reply of more bytes is no refusal: even if it starts with an apology, it goes on to the work.
const LONGEST_REFUSAL: usize = 2000;
/// A text with fewer lines is not checked for shrinking, since any change affects most of it.
const FEWEST_GUARDED_LINES: usize = 3;

/// A text that has passed the checks for its author, and so may become a version of a tab.
#[derive(Clone)]
pub struct Approved {
    text: String,
    author: Author,
}

impl Approved {
    /// Approves a text that the user wrote or chose to keep, if it is text within the size limit.
    pub fn by_user(text: String) -> Result<Self, Error> {
        check_text(&text, "the text")?;
        Ok(Self { text, author: Author::User })
    }

    /// Approves a text that is only copied, such as a file's, with the same checks as the user's.
    pub fn copied(text: String, author: Author) -> Result<Self, Error> {
        Ok(Self { author, ..Self::by_user(text)? })
    }

    /// Checks a model's reply, whose fenced blocks are `blocks`. Returns the tab's new text and, if
    /// the reply tells it, the language of the code.
    pub fn reply(
        reply: &str,
        blocks: &[Block],
        finish: &Finish,
        author: Author,
        job: &EditTask,
        patterns: &Patterns,
    ) -> Result<(Self, Option<String>), Error> {
        finish.check()?;
        check_text(reply, "the reply")?;
        let said = reply.trim();
        let declines =
            |text: &str| text.len() <= LONGEST_REFUSAL && patterns.refusal.is_match(text.trim());
        let declined = blocks.is_empty() && declines(said) && !job.base().is_some_and(declines);
        let first_line = said.lines().next().unwrap_or_default();
        Code::NotRefused
            .require(!declined, format_args!("the model did not do it: {first_line}"))?;
        Code::NotEmpty.require(!said.is_empty(), "the reply is empty")?;

        let (text, language) = match job.base() {
            Some(base) if patch::is_one(reply, base) => {
                // The model quotes the text as it has seen it.
                let seen = if reply.contains(MASK) { mask(base) } else { base.into() };
                (patched(&seen, reply, job, patterns)?, None)
            }
            _ => rewritten(reply, blocks, job, patterns)?,
        };
        let text = job.base().into_iter().try_fold(text, |text, base| unmasked(base, text))?;
        let text = job.around(&text);
        check_size(text.len(), "the text")?;
        Ok((Self { text, author }, language))
    }

    /// Checks a text that a plugin writes in place of `base`, since a model may have written it. A
    /// shorter or empty replacement passes: only the plugin knows what the user meant to remove.
    pub fn by_plugin(
        text: String,
        plugin: &str,
        base: Option<&str>,
        patterns: &Patterns,
    ) -> Result<Self, Error> {
        check_text(&text, "the text")?;
        Code::NotEmpty.require(base.is_some() || !text.trim().is_empty(), "the text is empty")?;
        let text = base.into_iter().try_fold(text, |text, base| unmasked(base, text))?;
        if let Some(base) = base {
            check_no_elision(base, &text, patterns)?;
        }
        Ok(Self { text, author: Author::Plugin(plugin.to_owned()) })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn author(&self) -> &Author {
        &self.author
    }
}

fn patched(base: &str, reply: &str, job: &EditTask, patterns: &Patterns) -> Result<String, Error> {
    let patched =
        patch::apply(base, reply).map_err(|why| Error::failed(Code::PatchApplies, why))?;
    match &patched {
        Patched::InPlaces(text) => check_no_elision(base, text, patterns)?,
        Patched::Wholly(text) => check_nothing_is_lost(base, text, job.request, patterns)?,
    }
    let (Patched::InPlaces(text) | Patched::Wholly(text)) = patched;
    Code::NotEmpty.require(!job.around(&text).trim().is_empty(), "nothing would be left")?;
    Ok(text)
}

fn rewritten(
    reply: &str,
    blocks: &[Block],
    job: &EditTask,
    patterns: &Patterns,
) -> Result<(String, Option<String>), Error> {
    let is_whole = job.base() == job.text;
    // In place of a patch, a short reply is a remark or the changed part, whatever was asked for.
    if let Some(base) = job.base().filter(|_| job.wants_patch()) {
        let is_all = filled_lines(reply).count() * 10 >= filled_lines(base).count() * 9
            && reply.len() * 2 >= base.len();
        Code::PatchApplies.require(is_all, "the reply has no SEARCH and REPLACE block")?;
    }
    let (text, language) = match job.tab.kind {
        Kind::Code => code::code(reply, blocks, job, patterns)?,
        Kind::Document | Kind::List => (prose::prose(reply, job, patterns)?, None),
    };
    Code::NotEmpty.require(filled_lines(&text).next().is_some(), "the reply is empty")?;
    if job.tab.kind == Kind::List && is_whole {
        Code::HasListItem.require(text.lines().any(is_list_item), "the reply has no list item")?;
    }
    let Some((base, whole)) = job.base().zip(job.text) else { return Ok((text, language)) };
    check_nothing_is_lost(base, &text, job.request, patterns)?;
    let text = styled_like(base, &text, cas_text::line_end(whole));
    Ok((text, language.filter(|_| is_whole)))
}

/// Fails if `text` drops parts of `base` unasked. Models often reply with only the changed part.
fn check_nothing_is_lost(
    base: &str,
    text: &str,
    request: &str,
    patterns: &Patterns,
) -> Result<(), Error> {
    check_no_elision(base, text, patterns)?;
    let (before, after) = (filled_lines(base).count(), filled_lines(text).count());
    let shrank =
        before >= FEWEST_GUARDED_LINES && after * 2 < before && text.len() * 2 < base.len();
    let asked = || patterns.shrink.is_match(request.lines().next().unwrap_or_default());
    let why = format_args!(
        "the reply would leave {after} of {before} lines, and you did not ask for less"
    );
    Code::WholeText.require(!shrank || asked(), why)
}

/// Puts the credentials of `base` back where `text` has their masks. Fails on any other mask.
pub fn unmasked(base: &str, text: String) -> Result<String, Error> {
    match unmask(base, &text).map_err(|stray| Error::failed(Code::NoMask, stray))? {
        Cow::Borrowed(_) => Ok(text),
        Cow::Owned(restored) => Ok(restored),
    }
}

pub fn check_no_elision(base: &str, text: &str, patterns: &Patterns) -> Result<(), Error> {
    let placeholder = elision::find(base, text, |line| patterns.elision.is_match(line));
    let Some(line) = placeholder else { return Ok(()) };
    let why = format!("the reply puts \"{line}\" in place of existing text");
    Err(Error::failed(Code::NoElision, why))
}

pub fn check_size(bytes: usize, what: impl Display) -> Result<(), Error> {
    let why = format_args!("{what} is larger than the limit of {} MiB", MAX_TEXT_BYTES >> 20);
    Code::WithinSize.require(bytes <= MAX_TEXT_BYTES, why)
}

pub fn check_text(text: &str, what: impl Display) -> Result<(), Error> {
    check_size(text.len(), &what)?;
    Code::IsText.require(!text.contains('\0'), format_args!("{what} is binary: it has a NUL byte"))
}

pub fn check_title(title: &str) -> Result<(), Error> {
    let fits = !title.trim().is_empty() && title.chars().count() <= MAX_TITLE_CHARS;
    let plain = !title.contains(|c: char| is_unsafe(c) || c.is_control());
    let why =
        format_args!("a title is 1 to {MAX_TITLE_CHARS} characters of plain text on one line");
    Code::ValidTitle.require(fits && plain, why)
}

pub fn check_open(tab: &Tab) -> Result<(), Error> {
    (Code::TabIsOpen.require(tab.open, format_args!("\"{}\" is closed", tab.title)))
        .map_err(|error| error.hint("/reopen brings it back."))
}

pub fn check_runnable(tab: &Tab) -> Result<(), Error> {
    let why = format_args!("\"{}\" is a {}, and only code runs", tab.title, tab.kind);
    Code::IsCode.require(tab.kind == Kind::Code, why)
}
