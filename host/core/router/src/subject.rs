//! The files that a message names without `@`, and the file that an edit is meant for.

use std::path::{Path, PathBuf};

use cas_api::{Code, Error};
use cas_os::paths::RealPath;
use cas_ports::Proposal;
use cas_store::Tab;
use cas_tabs::disk;
use cas_text::secrets::{SNIFFED_BYTES, is_secret};

use crate::{view::SessionView, words::first_line};

const MOST_NAMES: usize = 10;
const LONGEST_EXTENSION: usize = 10;
/// A word with one of these extensions counts as a file's name, even if there is no such file.
const USUAL_EXTENSIONS: [&str; 16] = [
    "py", "rs", "go", "ts", "tsx", "java", "rb", "cpp", "sh", "md", "txt", "toml", "yaml", "yml",
    "css", "html",
];
/// The files that people name without their extension.
const USUAL_STEMS: [&str; 4] = ["readme", "changelog", "license", "contributing"];
/// A larger file goes to the model only with `@`.
const MOST_CONTEXT_BYTES: u64 = 256 << 10;

pub enum Subject {
    Tab(Tab),
    File(PathBuf),
}

fn extension(name: &str) -> Option<&str> {
    let extension = Path::new(name).extension()?.to_str()?;
    let is_usual =
        extension.starts_with(char::is_alphabetic) && extension.len() <= LONGEST_EXTENSION;
    is_usual.then_some(extension)
}

/// Whether a word is a usual file name with no extension, such as `readme` or `Dockerfile`.
fn is_usual_name(word: &str) -> bool {
    let word = word.to_lowercase();
    USUAL_STEMS.contains(&&*word) || word.strip_suffix("file").is_some_and(|it| !it.is_empty())
}

/// Returns the words of the first line that could be a file's name: those with a dot, a slash or an
/// `@`, and capitalised ones such as `Makefile`.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let line = first_line(text);
    let quoted = line.split(['"', '`']).skip(1).step_by(2);
    let quoted = quoted.filter(|it| it.contains(' ') && extension(it).is_some());
    // In Chinese, no space stands between a name and the words around it.
    let ends = |c: char| c.is_whitespace() || ",;:!?()[]<>#*\"'`".contains(c) || c >= '\u{2000}';
    let words = line.split(ends).chain(line.split_whitespace().filter(|it| !it.is_ascii()));
    let words = words.map(|word| word.trim_end_matches('.')).enumerate();
    let is_name = |(at, word): &(usize, &str)| {
        word.contains(['.', '/', '@'])
            || is_usual_name(word)
            || (*at > 0 && word.starts_with(char::is_uppercase))
    };
    let words = words.filter(is_name).map(|(_, word)| word.trim_start_matches('@'));
    quoted.chain(words).filter(|name| !name.is_empty()).take(MOST_NAMES)
}

impl SessionView<'_> {
    /// Finds the open tab that has this title or this file, or else the file itself.
    fn tab_or_file(&self, name: &str) -> Result<Option<Subject>, Error> {
        let path = self.path(name).real_path().ok().filter(|path| path.is_file());
        // A capitalised word is a name only if a file has it.
        let tab = self.exactly(name)?.filter(|_| path.is_some() || extension(name).is_some());
        Ok(tab.map(Subject::Tab).or_else(|| path.map(|path| self.subject_at(path))))
    }

    fn subject_at(&self, real: PathBuf) -> Subject {
        let bound =
            self.bound().iter().find(|tab| tab.file.as_ref().is_some_and(|it| it.path == real));
        bound.map_or(Subject::File(real), |tab| Subject::Tab(tab.clone()))
    }

    /// Finds a file with this stem directly in the working directory, ignoring letter case.
    fn with_stem(&self, stem: &str) -> Option<Subject> {
        let paths = self.path("").read_dir().ok()?.flatten().map(|entry| entry.path());
        let fits =
            |path: &PathBuf| path.file_stem().is_some_and(|it| it.eq_ignore_ascii_case(stem));
        let path = paths.filter(|path| fits(path) && path.is_file()).min()?;
        Some(self.subject_at(path.real_path().ok()?))
    }

    /// Finds the file under the working directory whose path ends with `name`. Fails if several do.
    fn beneath(&self, name: &str) -> Result<Option<Subject>, Error> {
        let listed = self.sources.cache.files(self.sources.disk, self.sources.directory)?;
        let name = name.to_lowercase();
        let fitting = listed.iter().filter(|path| Path::new(&path.to_lowercase()).ends_with(&name));
        match Vec::from_iter(fitting.take(3))[..] {
            [] => Ok(None),
            [only] => Ok(self.path(only).real_path().ok().map(|real| self.subject_at(real))),
            ref several => {
                let all = Vec::from_iter(several.iter().map(|it| it.as_str())).join(" or ");
                Err(Error::failed(Code::OneTarget, format!("that could be {all}"))
                    .hint("Give more of its path."))
            }
        }
    }

    /// Finds the file or tab that an edit names. `fallback` is the tab that would be changed
    /// otherwise. It fails for a name that is plainly a file's, if there is no such file.
    pub fn edited_file(
        &self,
        text: &str,
        proposal: &Proposal,
        fallback: Option<&Tab>,
    ) -> Result<Option<Subject>, Error> {
        let is_source =
            |name: &&str| proposal.sources.iter().any(|it| it.eq_ignore_ascii_case(name));
        let names: Vec<_> = names(text).filter(|name| !is_source(name)).collect();
        for name in &names {
            if let Some(subject) = self.tab_or_file(name)? {
                return Ok(Some(subject));
            }
        }
        for name in names.iter().filter(|name| is_usual_name(name)) {
            let found =
                self.with_stem(name).map_or_else(|| self.beneath(name), |it| Ok(Some(it)))?;
            if found.is_some() {
                return Ok(found);
            }
        }
        let Some(name) = names.iter().find(|name| extension(name).is_some()) else {
            return Ok(None);
        };
        let found = self.beneath(name)?;
        // `os.path` is no file. A name counts as one if its extension is usual, or is the tab's own.
        let is_usual = extension(name).is_some_and(|it| USUAL_EXTENSIONS.contains(&it));
        let is_like = |tab: &Tab| {
            (is_usual || extension(&tab.title) == extension(name)) && !self.has_text(tab, name)
        };
        if found.is_none() && fallback.is_some_and(is_like) {
            let why = format!("there is no file or tab called {name}");
            let hint = "/edit changes the selected tab, whatever the message names.";
            return Err(Error::failed(Code::TabExists, why).hint(hint));
        }
        Ok(found)
    }

    /// Returns the tabs, and the small non-secret text files in the directory, that a question names.
    pub fn asked_about(&self, text: &str) -> Result<Vec<Subject>, Error> {
        let is_plain = |path: &Path| {
            let start = disk::start_of(path, SNIFFED_BYTES);
            let is_text = !start.contains(&0)
                && !str::from_utf8(&start).is_err_and(|it| it.error_len().is_some());
            let is_small = path.metadata().is_ok_and(|about| about.len() <= MOST_CONTEXT_BYTES);
            let is_inside =
                self.path("").real_path().is_ok_and(|directory| path.starts_with(directory));
            is_inside && is_small && is_text && !is_secret(path, &start)
        };
        let found =
            names(text).filter(|name| extension(name).is_some()).map(|name| self.tab_or_file(name));
        let mut found: Vec<_> = found.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        found.retain(|subject| !matches!(subject, Subject::File(path) if !is_plain(path)));
        Ok(found)
    }
}
