//! Searches the project for files and lines. The host does it: a guest has one thread and no SIMD.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{File, FileType},
    io::{self, Read, Seek},
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use cas_api::{Code, Error};
use cas_os::{
    encoding,
    folder::Folder,
    paths,
    walk::{self, IgnoreFiles, Walk},
};
use cas_policy::disk::resolve;
use cas_text::{
    credentials::{MASK, private_key_lines},
    secrets::is_secret,
};
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::overrides::OverrideBuilder;
use parking_lot::Mutex;

use super::{git::controls, is_command_s_own, is_home_s_own};
use crate::{
    bindings::cas::project::project::{Findings, Found, Line, Query, SkipReason, Skipped},
    state::Call,
};

const MAX_FINDINGS: usize = 100_000;
const MAX_CONTEXT: u32 = 100;
const LINE_BYTES: usize = 500;
/// Larger files are searched as a stream. This is also the maximum length of a line.
const MOST_BYTES_IN_MEMORY: usize = 32 << 20;
/// A file is binary if this many leading bytes contain a zero, as in Git.
const SNIFFED_BYTES: usize = 8000;
const MOST_NAMED_SKIPS: usize = 5;

impl Ord for SkipReason {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (*self as u8).cmp(&(*other as u8))
    }
}

impl PartialOrd for SkipReason {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Call {
    pub(super) async fn project_search(&mut self, query: Query) -> Result<Findings, Error> {
        let (start, scope) = (self.project_readable(&query.path)?, self.project_scope()?);
        self.log_read(&start)?;
        let unfit = |cause: &dyn std::fmt::Display| Error::usage(Code::Pattern, cause);
        let mut builder = RegexMatcherBuilder::new();
        builder.case_insensitive(query.ignore_case).multi_line(true).crlf(true);
        let matcher = query.pattern.as_ref().map(|pattern| builder.build(pattern));
        let matcher = matcher.transpose().map_err(|cause| unfit(&cause))?;
        let mut names = OverrideBuilder::new(&start);
        if let Some(glob) = &query.glob {
            let glob = paths::with_slashes(glob.as_ref());
            let near =
                glob.strip_prefix(&paths::with_slashes(&start)).filter(|it| it.starts_with('/'));
            let glob = near.unwrap_or(&glob).trim_start_matches("./");
            names.add(glob).map_err(|cause| unfit(&cause))?;
        }
        let names = names.build().map_err(|cause| unfit(&cause))?;
        let protected =
            self.with_permissions(|current| Ok(self.places().protected(&current.policy)))?;
        let (root, home) = (scope.project.root.clone(), resolve(&self.places().home));
        let is_spill = is_command_s_own(&scope.project, &start);
        // The walk does not filter its starting path, so check that path's name here.
        if !is_spill && is_home_s_own(&start, &home, &root) {
            let skipped =
                vec![Skipped { reason: SkipReason::Secret, paths: vec![query.path], more: 0 }];
            return Ok(Findings { files: Vec::new(), is_complete: true, skipped });
        }

        let context = query.context.min(MAX_CONTEXT) as usize;
        let search = move || {
            let (files, skips, count) = Default::default();
            let search = Search { matcher, context, files, skips, count };
            let wants = |path: &Path, kind: FileType| {
                let is_wanted = (kind.is_dir() || !names.matched(path, false).is_ignore())
                    && !path.file_name().is_some_and(controls::is_marker)
                    && protected.iter().all(|place| place.as_os_str() != path.as_os_str());
                let is_personal = is_wanted && !is_spill && is_home_s_own(path, &home, &root);
                is_personal.then(|| search.skip(SkipReason::Secret, path.into()));
                is_wanted && !is_personal
            };
            let visit = |found| search.visit(found);
            Walk { ignore_files: IgnoreFiles::All, wants: &wants, visit: &visit }.run(&start)?;
            Ok(search.findings(&root))
        };
        self.on_disk(format!("search {}", query.path), search).await
    }
}

struct Search {
    matcher: Option<RegexMatcher>,
    context: usize,
    files: Mutex<Vec<(PathBuf, Vec<Line>)>>,
    skips: Mutex<BTreeMap<SkipReason, BTreeSet<PathBuf>>>,
    /// The number of lines found so far, or of files if there is no pattern.
    count: AtomicUsize,
}

impl Search {
    fn skip(&self, why: SkipReason, path: PathBuf) {
        self.skips.lock().entry(why).or_default().insert(path);
    }

    /// Searches a batch of entries, which must all be in the same folder.
    fn visit(&self, found: Vec<walk::Found>) -> ControlFlow<()> {
        let mut builder = SearcherBuilder::new();
        builder.line_terminator(LineTerminator::crlf()).heap_limit(Some(MOST_BYTES_IN_MEMORY));
        builder.before_context(self.context).after_context(self.context);
        let (mut searcher, mut folder) = (None, None);
        for entry in found {
            let (path, lines) = match (entry, &self.matcher) {
                (walk::Found::Closed(path), _) => (path, Err(SkipReason::Unreadable)),
                (walk::Found::Ignored(path, _), _) => (path, Err(SkipReason::Ignored)),
                (walk::Found::Entry(_, kind), _) if kind.is_dir() => continue,
                (walk::Found::Entry(path, kind), _) if !kind.is_file() => {
                    (path, Err(SkipReason::Special))
                }
                (walk::Found::Entry(path, _), None) => (path, Ok(Vec::new())),
                (walk::Found::Entry(path, _), Some(matcher)) => {
                    let searcher = searcher.get_or_insert_with(|| builder.build());
                    let lines =
                        open(&mut folder, &path).and_then(|it| lines(searcher, matcher, &path, it));
                    (path, lines.unwrap_or(Err(SkipReason::Unreadable)))
                }
            };
            match lines {
                Err(why) => self.skip(why, path),
                Ok(lines) if lines.is_empty() && self.matcher.is_some() => {}
                Ok(lines) => {
                    self.count.fetch_add(lines.len().max(1), Ordering::Relaxed);
                    self.files.lock().push((path, lines));
                }
            }
            if self.count.load(Ordering::Relaxed) > MAX_FINDINGS {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }

    fn findings(self, root: &Path) -> Findings {
        let near = |path: &Path| paths::relative(path, root);
        let mut files = self.files.into_inner();
        files.sort_by(|one, other| one.0.cmp(&other.0));
        let name_some = |(reason, paths): (SkipReason, BTreeSet<PathBuf>)| {
            // Name the shallowest paths first, since they are the most informative.
            let mut paths = Vec::from_iter(paths);
            paths.sort_by_cached_key(|path| path.components().count());
            let names = Vec::from_iter(paths.iter().take(MOST_NAMED_SKIPS).map(|it| near(it)));
            Skipped { reason, more: (paths.len() - names.len()) as u64, paths: names }
        };
        let files = files.into_iter().map(|(path, lines)| Found { path: near(&path), lines });
        Findings {
            files: files.collect(),
            is_complete: self.count.into_inner() <= MAX_FINDINGS,
            skipped: self.skips.into_inner().into_iter().map(name_some).collect(),
        }
    }
}

/// Opens a file, reusing `folder`: opening one without symlinks costs more than a small read.
fn open(folder: &mut Option<Folder>, path: &Path) -> io::Result<File> {
    let name = path.file_name().ok_or(io::ErrorKind::InvalidInput)?;
    match folder {
        Some(folder) => folder.read(name),
        None => folder.insert(Folder::holding(path, false)?.0).read(name),
    }
}

/// Searches one file. The inner error says why it was skipped. Skipping must not depend on whether
/// the file matches, or repeated searches could reveal a secret.
fn lines(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    path: &Path,
    mut file: File,
) -> io::Result<Result<Vec<Line>, SkipReason>> {
    let about = file.metadata()?;
    let is_whole = about.len() <= MOST_BYTES_IN_MEMORY as u64;
    let wanted = if is_whole { about.len() } else { cas_text::secrets::SNIFFED_BYTES as u64 };
    let mut content = Vec::with_capacity(wanted as usize);
    (&file).take(wanted).read_to_end(&mut content)?;
    let (content, mut lines) = (encoding::decode_start(content), Lines(matcher, Vec::new()));
    if is_secret(path, &content) {
        return Ok(Err(SkipReason::Secret));
    } else if memchr::memchr(0, &content[..content.len().min(SNIFFED_BYTES)]).is_some() {
        return Ok(Err(SkipReason::Binary));
    } else if is_whole {
        searcher.search_slice(matcher, &content, &mut lines)?;
    } else {
        file.rewind()?;
        searcher.search_reader(matcher, file, &mut lines)?;
    }
    // Mask private keys here: a line from the middle of one cannot be recognized on its own.
    let text = (!lines.1.is_empty()).then(|| String::from_utf8_lossy(&content));
    for key_line in text.as_deref().map(private_key_lines).unwrap_or_default() {
        lines.1.iter_mut().for_each(|line| line.text = line.text.replace(&key_line, MASK));
    }
    Ok(Ok(lines.1))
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
