//! Applies a model's patch, whose SEARCH/REPLACE blocks each quote a passage and its replacement.
//! Every block is matched against the original text, and they all apply or none does.

use std::ops::Range;

use cas_text::line_end;

use crate::extract::lines::{filled_lines, styled_like};

const MOST_BLOCKS: usize = 1000;
const QUOTED_CHARS: usize = 80;

pub enum Patched {
    InPlaces(String),
    Wholly(String),
}

struct Block<'r> {
    /// The lines to replace, or `None` to replace the whole text.
    search: Option<Vec<&'r str>>,
    replace: Vec<&'r str>,
}

/// Returns the word after a run of 5 to 9 `sign`s. Models often get the run's length wrong.
fn marker(line: &str, sign: char) -> Option<&str> {
    let (line, rest) = (line.trim(), line.trim().trim_start_matches(sign));
    (5..=9).contains(&(line.len() - rest.len())).then(|| rest.trim())
}

fn opens(line: &str) -> bool {
    matches!(marker(line, '<'), Some("SEARCH" | "ALL"))
}

/// Whether `reply` is a patch. It is not if it only repeats a `base` that has patch markers in it.
pub fn is_one(reply: &str, base: &str) -> bool {
    let first_line = filled_lines(base).next();
    let repeats =
        || base.lines().any(opens) && filled_lines(reply).take(2).any(|it| Some(it) == first_line);
    reply.lines().any(opens) && !repeats()
}

/// Applies the patch in `reply` to `base`. An error is worded for both the model and the user.
pub fn apply(base: &str, reply: &str) -> Result<Patched, String> {
    let (blocks, end) = (parse(reply)?, line_end(base));
    if let [Block { search: None, replace }] = &blocks[..] {
        return Ok(Patched::Wholly(styled_like(base, &replace.join("\n"), end)));
    }
    let lines = lines(base);
    let index = Index::new(base, &lines, str::trim_end);
    let mut places = Vec::new();
    for (block, number) in blocks.iter().zip(1..) {
        let search = block.search.as_ref().ok_or("an ALL block must be the only one")?;
        let first = search.iter().find(|line| !line.trim().is_empty());
        let first = first.ok_or(format!("block {number} has nothing under SEARCH"))?;
        let quoted: String = first.trim().chars().take(QUOTED_CHARS).collect();
        let place = find(base, &lines, &index, search, block.replace.len());
        let place = place
            .map_err(|why| format!("the SEARCH text of block {number}, \"{quoted}\", {why}"))?;
        let new = keeping_context(&base[place.clone()], search, &block.replace, end);
        places.push((place, new, number));
    }
    places.sort_by_key(|(place, ..)| place.start);
    let (mut text, mut done) = (String::new(), 0);
    for (place, new, number) in &places {
        text += base.get(done..place.start).ok_or(format!("block {number} overlaps another"))?;
        text += new;
        done = place.end;
    }
    Ok(Patched::InPlaces(text + &base[done..]))
}

/// Joins the `new` lines, but keeps the bytes of `old` for leading and trailing lines that the
/// model only copied from `search`. A model cannot see line ends, and may drop trailing spaces.
fn keeping_context(old: &str, search: &[&str], new: &[&str], end: &str) -> String {
    let same =
        |pairs: &mut dyn Iterator<Item = (&&str, &&str)>| pairs.take_while(|(a, b)| a == b).count();
    let old: Vec<_> = old.split_inclusive('\n').collect();
    // The last old line has no line end, so it cannot be part of the unchanged head.
    let head = same(&mut search.iter().zip(new)).min(search.len().min(new.len()).saturating_sub(1));
    let tail = same(&mut search[head..].iter().rev().zip(new[head..].iter().rev()));
    let tail = if old.len() == search.len() { tail } else { 0 };
    let changed = &new[head..new.len() - tail];
    let joint = if tail > 0 && !changed.is_empty() { end } else { "" };
    [&old[..head].concat(), &changed.join(end), joint, &old[old.len() - tail..].concat()].concat()
}

fn parse(reply: &str) -> Result<Vec<Block<'_>>, String> {
    let (mut lines, mut blocks) = (reply.lines(), Vec::new());
    while let Some(opening) = lines.find(|line| opens(line)) {
        let number = blocks.len() + 1;
        let mut closed = false;
        let body = lines.by_ref().take_while(|line| {
            closed = marker(line, '>') == Some("REPLACE");
            !closed
        });
        let body: Vec<_> = body.collect();
        if !closed || body.iter().any(|line| opens(line)) {
            return Err(format!("block {number} does not end with >>>>>>> REPLACE"));
        }
        // A heading's underline looks like a divider, so one of exactly seven signs is preferred.
        let dividers = |exact: bool| {
            let fits =
                |line: &str| marker(line, '=') == Some("") && (!exact || line.trim().len() == 7);
            Vec::from_iter((0..body.len()).filter(|&at| fits(body[at])))
        };
        let is_all = marker(opening, '<') == Some("ALL");
        let at = match (&dividers(true)[..], &dividers(false)[..]) {
            (_, [0, ..]) if is_all => 0,
            ([at], _) | ([], [at]) => *at,
            _ => return Err(format!("block {number} must have exactly one ======= line")),
        };
        let search = (!is_all).then(|| body[..at].to_vec());
        blocks.push(Block { search, replace: body[at + 1..].to_vec() });
        if blocks.len() > MOST_BLOCKS {
            return Err(format!("a patch has at most {MOST_BLOCKS} blocks"));
        }
    }
    Ok(blocks)
}

/// Returns the byte range of each line, without its line end or a BOM.
fn lines(text: &str) -> Vec<Range<usize>> {
    let body = text.trim_start_matches('\u{feff}');
    let mut start = text.len() - body.len();
    let range = |line: &str| {
        start += line.len();
        start - line.len()..start - line.len() + line.lines().next().map_or(0, str::len)
    };
    body.split_inclusive('\n').map(range).collect()
}

/// Finds whole lines in linear time, however many of them are alike.
struct Index {
    /// All lines, each normalised by `alike` and enclosed in two line feeds of its own.
    text: String,
    starts: Vec<usize>,
    alike: fn(&str) -> &str,
}

impl Index {
    fn new(base: &str, lines: &[Range<usize>], alike: fn(&str) -> &str) -> Self {
        let (mut text, mut starts) = (String::new(), Vec::new());
        for line in lines {
            starts.push(text.len());
            text.extend(["\n", alike(&base[line.clone()]), "\n"]);
        }
        Self { text, starts, alike }
    }

    /// Returns the index of the first line of each match. `search` must have a line that is not blank.
    fn places(&self, search: &[&str]) -> Vec<usize> {
        let wanted: String = search.iter().flat_map(|it| ["\n", (self.alike)(it), "\n"]).collect();
        let mut found: Vec<_> = self.text.match_indices(&wanted).map(|(at, _)| at).collect();
        // `match_indices` skips overlapping matches, but they make the place ambiguous too.
        if let [only] = found[..] {
            found.extend(self.text[only + 1..].find(&wanted).map(|at| only + 1 + at));
        }
        found.into_iter().map(|at| self.starts.partition_point(|&start| start < at)).collect()
    }
}

/// Finds the bytes of the only match of `search`, preferring whole lines to part of a line. If no
/// `new_lines` replace whole lines, the range includes their last line end.
fn find(
    base: &str,
    lines: &[Range<usize>],
    index: &Index,
    search: &[&str],
    new_lines: usize,
) -> Result<Range<usize>, String> {
    let in_lines = |at: usize| {
        let last = at + search.len() - 1;
        let next = lines.get(last + 1).map_or(base.len(), |next| next.start);
        lines[at].start..if new_lines == 0 { next } else { lines[last].end }
    };
    let mut places: Vec<_> = index.places(search).into_iter().map(in_lines).collect();
    if places.is_empty() {
        let text = search.join(line_end(base));
        places.extend(base.match_indices(&text).map(|(at, found)| at..at + found.len()));
        // A match must not start inside an indentation, or the new lines would not line up.
        let is_indented = text.starts_with([' ', '\t']) || search.len().max(new_lines) > 1;
        places.retain(|place| {
            let before = &base[..place.start];
            // Look back only 1000 bytes, since a line may be megabytes long.
            !(is_indented
                && cas_text::tail(before, 1000).rsplit('\n').next().is_some_and(is_indentation))
        });
        // A match must not start or end inside a word or a number.
        let is_word = |at: usize| {
            base.as_bytes().get(at).is_some_and(|it| it.is_ascii_alphanumeric() || *it == b'_')
        };
        let splits = |at: usize| at > 0 && is_word(at - 1) && is_word(at);
        places.retain(|place| !splits(place.start) && !splits(place.end));
    }
    match &places[..] {
        [only] => Ok(only.clone()),
        [] if !Index::new(base, lines, str::trim).places(search).is_empty() => {
            Err("is indented differently in the text; copy its spaces and tabs exactly".into())
        }
        [] => Err("is not in the text; copy it exactly".into()),
        many => Err(format!("is in the text {} times; quote more lines around it", many.len())),
    }
}

fn is_indentation(start_of_line: &str) -> bool {
    !start_of_line.is_empty() && start_of_line.trim().is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(search: &str, replace: &str) -> String {
        format!("<<<<<<< SEARCH\n{search}=======\n{replace}>>>>>>> REPLACE\n")
    }

    fn patched(base: &str, reply: &str) -> Result<String, String> {
        apply(base, reply).map(|(Patched::InPlaces(text) | Patched::Wholly(text))| text)
    }

    #[test]
    fn a_patch_keeps_every_byte_that_it_does_not_change() {
        for (base, reply, expected) in [
            ("\u{feff}a\r\nb\r\nc", block("a\n", "x\ny\n"), "\u{feff}x\r\ny\r\nb\r\nc"),
            ("a  \r\nb\nc\r\nd\r\n", block("a\nb\nc\n", "a\nb\nC\n"), "a  \r\nb\nC\r\nd\r\n"),
            ("One. Two. Three.\n", block("Two.\n", "2.\n"), "One. 2. Three.\n"),
            ("\na\n\nb\n\n", block("\nb\n\n", "x\n"), "\na\nx\n"),
            ("line 1\nline 10\n", block("line 1\n", ""), "line 10\n"),
            ("a\nb\nc\n", block("c\n", "C\n") + "and:\n```\n" + &block("a\n", "A\n"), "A\nb\nC\n"),
            ("Title\n=====\n", block("Title\n=====\n", "Topic\n=====\n"), "Topic\n=====\n"),
            ("a\r\nb", "<<<<<<< ALL\n=======\nx\ny\n>>>>>>> REPLACE".into(), "x\r\ny"),
        ] {
            assert_eq!(patched(base, &reply).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_long_quotation_is_found_among_very_many_equal_lines() {
        let (base, same) = ("0\n".repeat(400_000) + "1\n", "0\n".repeat(200_000));
        assert_eq!(patched(&base, &block(&format!("{same}1\n"), "2\n")), Ok(format!("{same}2\n")));
        assert!(patched(&base, &block(&same[..2000], "")).unwrap_err().contains(" 400 times"));
        assert!(patched("0\n0\n0\n", &block("0\n0\n", "")).unwrap_err().contains(" 2 times"));
    }

    #[test]
    fn a_patch_that_could_go_wrong_says_why() {
        for (reply, why) in [
            (block("twice\n", "x\n"), "2 times"),
            (block("nowhere\n", "x\n"), "is not in the text"),
            (block("    tabbed\n", "x\n"), "indented differently"),
            (block("  deep\n", "  x\n"), "indented differently"),
            (block("deep\n", "x\ny\n"), "indented differently"),
            (block("tab\n", "x\n"), "is not in the text"),
            (block("", "x\n"), "nothing under SEARCH"),
            (block("one\n", "x\n") + &block("one\ntwice\n", "y\n"), "overlaps"),
            (block("one\n=======\n", "x\n"), "exactly one"),
            ("<<<<<<< SEARCH\none\n=======\nx".into(), "does not end"),
        ] {
            let error = patched("one\ntwice\ntwice\n\ttabbed\n    deep\n", &reply).unwrap_err();
            assert!(error.contains(why), "{error}");
        }
    }
}
