//! Finding files and lines. It is the host's work, because a guest has one thread and no SIMD.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use cas_api::Error;
use cas_os::{files::read_open, folder::Folder};
use cas_policy::disk::resolve;
use cas_text::{
    credentials::{MASK, private_key_lines},
    secrets::is_secret,
};
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::{DirEntry, WalkBuilder, WalkState, overrides::OverrideBuilder};
use parking_lot::Mutex;

use super::{MAX_READ_BYTES, git::controls, is_command_s_own, is_home_s_own};
use crate::{
    bindings::cas::project::project::{Findings, Found, Line, Query},
    state::Call,
};

const MAX_FINDINGS: usize = 100_000;
const MAX_CONTEXT: u32 = 100;
const LINE_BYTES: usize = 500;

impl Call {
    pub(super) async fn project_search(&mut self, query: Query) -> Result<Findings, Error> {
        let (start, tool) = (self.project_readable(&query.path)?, self.tool()?);
        let unfit = |cause: &dyn std::fmt::Display| Error::usage("pattern", cause);
        let mut builder = RegexMatcherBuilder::new();
        builder.case_insensitive(query.ignore_case).multi_line(true).crlf(true);
        let matcher = query.pattern.as_ref().map(|pattern| builder.build(pattern));
        let matcher = matcher.transpose().map_err(|cause| unfit(&cause))?;
        let mut names = OverrideBuilder::new(&start);
        if let Some(glob) = &query.glob {
            let near =
                glob.strip_prefix(&*start.to_string_lossy()).filter(|it| it.starts_with('/'));
            names
                .add(near.unwrap_or(glob).trim_start_matches("./"))
                .map_err(|cause| unfit(&cause))?;
        }
        let names = names.build().map_err(|cause| unfit(&cause))?;
        let protected = self.at_gate(|bounds| Ok(self.places().protected(&bounds.policy)))?;
        let (root, home) = (tool.project.root.clone(), resolve(&self.places().home));
        let is_spill = is_command_s_own(&tool.project, &start);
        // It is the name that says so, and the start of the walk passes no filter.
        if !is_spill && is_home_s_own(&start, &home, &root) {
            return Ok(Findings { files: Vec::new(), is_complete: true, extras: Vec::new() });
        }

        let mut walk = WalkBuilder::new(&start);
        // As an override of the walk's own, the glob would bring ignored files back.
        walk.hidden(false).require_git(false).filter_entry(move |entry| {
            let is_wanted = !is_file(entry) || !names.matched(entry.path(), false).is_ignore();
            is_wanted
                && !controls::is_marker(entry.file_name())
                && protected.iter().all(|place| place.as_os_str() != entry.path().as_os_str())
                && (is_spill || !is_home_s_own(entry.path(), &home, &root))
        });
        let (root, context) = (tool.project.root.clone(), query.context.min(MAX_CONTEXT) as usize);
        let search = move || {
            start.symlink_metadata()?;
            Ok(search(&walk, &root, matcher.as_ref(), context))
        };
        self.on_disk(format!("search {}", query.path), search).await
    }
}

fn is_file(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_file())
}

fn search(
    walk: &WalkBuilder,
    root: &Path,
    matcher: Option<&RegexMatcher>,
    context: usize,
) -> Findings {
    let (all, count) = (Mutex::new(Vec::<(PathBuf, Vec<Line>)>::new()), AtomicUsize::new(0));
    walk.build_parallel().run(|| {
        let mut builder = SearcherBuilder::new();
        builder
            .line_terminator(LineTerminator::crlf())
            .before_context(context)
            .after_context(context);
        let mut searcher = builder.binary_detection(BinaryDetection::quit(0)).build();
        let (all, count, matcher) = (&all, &count, matcher.cloned());
        let mut last = None;
        Box::new(move |entry| {
            let Some(path) = entry.ok().filter(is_file).map(DirEntry::into_path) else {
                return WalkState::Continue;
            };
            let lines = matcher.as_ref().map(|it| {
                open(&mut last, &path)
                    .and_then(|file| lines(&mut searcher, it, &path, file))
                    .unwrap_or_default()
            });
            if lines.as_ref().is_some_and(Vec::is_empty) {
                return WalkState::Continue;
            }
            let found = lines.as_ref().map_or(1, Vec::len);
            all.lock().push((path, lines.unwrap_or_default()));
            let is_full = count.fetch_add(found, Ordering::Relaxed) + found > MAX_FINDINGS;
            if is_full { WalkState::Quit } else { WalkState::Continue }
        })
    });
    let mut all = all.into_inner();
    all.sort_by(|one, other| one.0.cmp(&other.0));
    let found = |(path, lines): (PathBuf, _)| Found {
        path: path.strip_prefix(root).unwrap_or(&path).display().to_string(),
        lines,
    };
    let (files, is_complete) =
        (all.into_iter().map(found).collect(), count.into_inner() <= MAX_FINDINGS);
    Findings { files, is_complete, extras: Vec::new() }
}

/// Getting to a folder without following a link costs more than reading a small file in it.
fn open(last: &mut Option<(PathBuf, Folder)>, path: &Path) -> io::Result<File> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    match last {
        Some((known, folder)) if known.as_os_str() == parent => folder.read(name),
        _ => last.insert((parent.to_owned(), Folder::open(parent, false)?)).1.read(name),
    }
}

fn lines(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    path: &Path,
    file: File,
) -> io::Result<Vec<Line>> {
    let (content, mut lines) = (read_open(file, MAX_READ_BYTES)?, Lines(matcher, Vec::new()));
    searcher.search_slice(matcher, &content, &mut lines)?;
    if lines.1.is_empty() || is_secret(path, &content) {
        return Ok(Vec::new());
    }
    // Apart from its first line, nothing says of a key's line what it is.
    for key_line in str::from_utf8(&content).map(private_key_lines).unwrap_or_default() {
        lines.1.iter_mut().for_each(|line| line.text = line.text.replace(&key_line, MASK));
    }
    Ok(lines.1)
}

struct Lines<'m>(&'m RegexMatcher, Vec<Line>);

impl Lines<'_> {
    fn add(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) -> io::Result<bool> {
        let at = (bytes.len() > LINE_BYTES).then(|| self.0.find(bytes).ok().flatten()).flatten();
        let start = at.map_or(0, |at| at.start().saturating_sub(LINE_BYTES / 4));
        let text = String::from_utf8_lossy(&bytes[start..bytes.len().min(start + LINE_BYTES)]);
        let text = text.trim_end_matches(['\r', '\n']).to_owned();
        self.1.push(Line { number: number.unwrap_or(0), text, is_match });
        Ok(self.1.len() <= MAX_FINDINGS)
    }
}

impl Sink for Lines<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        self.add(line.line_number(), line.bytes(), true)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.add(line.line_number(), line.bytes(), false)
    }
}
