//! Syntax highlighting. It has its own thread, since a grammar's first use takes many frames.

use std::{
    cell::OnceCell,
    ops::Range,
    rc::Rc,
    sync::{
        Arc, LazyLock,
        mpsc::{self, Receiver, Sender, TryRecvError},
    },
    thread,
};

use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::{
    text::{Splice, Text},
    theme::{TextStyle, Tone},
};

/// Parsing starts at a line that looks top-level, within this range of lines above the view.
const LEAD_IN_LINES: Range<usize> = 30..300;
const LONGEST_COLOURED_LINE: usize = 2000;

/// Maps syntax scopes to colours. The first matching scope wins.
const SCOPES: &[(&str, Tone)] = &[
    ("comment", Tone::Muted),
    ("string", Tone::Green),
    ("constant", Tone::Yellow),
    ("keyword.operator", Tone::Text),
    ("keyword", Tone::Purple),
    ("storage", Tone::Purple),
    ("entity.name.function", Tone::Blue),
    ("variable.function", Tone::Blue),
    ("support.function", Tone::Blue),
    ("entity.name.section", Tone::Accent),
    ("entity", Tone::Cyan),
    ("support", Tone::Cyan),
    ("markup.heading", Tone::Accent),
    ("markup.raw", Tone::Green),
    ("markup.underline", Tone::Blue),
    ("punctuation.definition.list_item", Tone::Accent),
];

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

type Marks = Vec<(Range<usize>, TextStyle)>;

/// A visible range of code to highlight.
#[derive(Clone, PartialEq)]
pub struct CodeRange {
    /// The offset where the whole code block starts.
    pub start: usize,
    pub bytes: Range<usize>,
    pub language: Rc<[String]>,
}

struct Job {
    text: Text,
    stretches: Vec<(usize, Range<usize>, Vec<String>)>,
    answer: Sender<Marks>,
}

pub struct Highlighter {
    jobs: OnceCell<Sender<Job>>,
    wake: Arc<dyn Fn() + Send + Sync>,
}

/// The state of one sheet's highlighting requests.
#[derive(Default)]
pub struct Colouring {
    asked: (u64, Vec<CodeRange>),
    /// The pending result, and the edits made since it was requested.
    awaited: Option<(Receiver<Marks>, Vec<Splice>)>,
}

impl Colouring {
    pub fn note(&mut self, splice: Splice) {
        self.awaited.iter_mut().for_each(|(_, since)| since.push(splice));
    }

    pub fn update(
        &mut self,
        text: &Text,
        revision: u64,
        in_view: Vec<CodeRange>,
        by: &Highlighter,
    ) -> Option<Marks> {
        let mut marks = match self.awaited.as_ref().map(|(answer, _)| answer.try_recv()) {
            Some(Err(TryRecvError::Empty)) => return None,
            answer => answer.and_then(Result::ok),
        };
        for splice in self.awaited.take().into_iter().flat_map(|(_, since)| since) {
            marks.iter_mut().flatten().for_each(|(range, _)| splice.moves_both(range));
        }
        if !in_view.is_empty() && (self.asked.0, &self.asked.1) != (revision, &in_view) {
            let (answer, awaited) = mpsc::channel();
            let stretches =
                in_view.iter().map(|it| (it.start, it.bytes.clone(), it.language.to_vec()));
            let _ =
                by.jobs().send(Job { text: text.clone(), stretches: stretches.collect(), answer });
            (self.asked, self.awaited) = ((revision, in_view), Some((awaited, Vec::new())));
        }
        marks
    }
}

impl Highlighter {
    /// Creates a highlighter that calls `wake` when there are new colours to draw.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self { jobs: OnceCell::new(), wake: Arc::new(wake) }
    }

    fn jobs(&self) -> &Sender<Job> {
        self.jobs.get_or_init(|| {
            let ((sender, jobs), wake) = (mpsc::channel::<Job>(), self.wake.clone());
            thread::spawn(move || {
                let scope = |&(name, tone): &(&str, Tone)| Some((Scope::new(name).ok()?, tone));
                let tones: Vec<_> = SCOPES.iter().filter_map(scope).collect();
                for Job { text, stretches, answer } in jobs {
                    let each =
                        stretches.iter().filter_map(|it| colours(&text, it, &SYNTAXES, &tones));
                    let _ = answer.send(each.flatten().collect());
                    wake();
                }
            });
            sender
        })
    }
}

pub fn extension_of(language: &str) -> Option<String> {
    SYNTAXES.find_syntax_by_token(language)?.file_extensions.first().cloned()
}

fn colours(
    text: &Text,
    (start, bytes, names): &(usize, Range<usize>, Vec<String>),
    syntaxes: &SyntaxSet,
    tones: &[(Scope, Tone)],
) -> Option<Marks> {
    let by_name = names.iter().find_map(|name| syntaxes.find_syntax_by_token(name));
    let first_line = || text.slice(*start..text.line_at(*start).end.min(text.floor(start + 200)));
    let mut parser =
        ParseState::new(by_name.or_else(|| syntaxes.find_syntax_by_first_line(&first_line()))?);
    let (top, in_view) = (text.line_of(*start), text.line_of(bytes.start));
    let furthest = in_view.saturating_sub(LEAD_IN_LINES.end).max(top);
    let is_top_level = |&line: &usize| {
        text.line(line - 1).is_empty()
            && text.char_at(text.start_of(line)).is_some_and(char::is_alphabetic)
    };
    let from = (furthest + 1..in_view.saturating_sub(LEAD_IN_LINES.start)).rev().find(is_top_level);

    let (mut scopes, mut marks) = (ScopeStack::new(), Marks::new());
    for number in from.unwrap_or(furthest)..=text.line_of(bytes.end) {
        let line = Some(text.line(number)).filter(|line| line.len() <= LONGEST_COLOURED_LINE);
        let Some(line) = line else { continue };
        let steps = parser.parse_line(&format!("{}\n", text.slice(line.clone())), syntaxes).ok()?;
        let mut done = 0;
        let steps = steps.iter().map(|(at, step)| (*at, Some(step)));
        for (at, step) in steps.chain([(line.len(), None)]) {
            let tone = |scope: &Scope| tones.iter().find(|(known, _)| known.is_prefix_of(*scope));
            let found =
                scopes.as_slice().iter().rev().find_map(tone).filter(|_| done < at.min(line.len()));
            marks.extend(found.map(|(_, tone)| {
                (line.start + done..line.start + at.min(line.len()), (*tone).into())
            }));
            done = at;
            step.map(|step| scopes.apply(step)).transpose().ok()?;
        }
    }
    Some(marks)
}
