//! Vim's text objects: words, quoted strings, bracketed text and paragraphs.

use std::ops::Range;

use super::{grammar::Object, last_line, operators::Span};
use crate::{
    motion::{Class, Words},
    text::Text,
};

const PAIRS: [(char, char); 4] = [('(', ')'), ('[', ']'), ('{', '}'), ('<', '>')];

pub fn find(object: Object, count: usize, text: &Text, at: usize) -> Option<Span> {
    let Object { kind, is_inner } = object;
    match kind {
        'w' | 'W' => Some(Span::Bytes(word(Words { text, big: kind == 'W' }, at, count, is_inner))),
        '"' | '\'' | '`' => quotation(text, at, kind, is_inner).map(Span::Bytes),
        'p' => Some(Span::Lines(paragraph(text, text.line_of(at), is_inner))),
        'b' => brackets(text, at, ('(', ')'), count, is_inner),
        'B' => brackets(text, at, ('{', '}'), count, is_inner),
        _ => brackets(text, at, pair_of(kind)?, count, is_inner),
    }
}

fn pair_of(bracket: char) -> Option<(char, char)> {
    PAIRS.into_iter().find(|&(open, close)| bracket == open || bracket == close)
}

/// Returns the offset of the bracket that matches the one at `at`.
pub fn partner(text: &Text, at: usize) -> Option<usize> {
    let own = text.char_at(at)?;
    match pair_of(own)? {
        (open, close) if own == open => unmatched(text.after(at + 1), close, open),
        (open, close) => unmatched(text.before(at), open, close),
    }
}

fn unmatched(
    mut chars: impl Iterator<Item = (usize, char)>,
    wanted: char,
    other: char,
) -> Option<usize> {
    let mut depth = 0isize;
    let found = chars.find(|&(_, c)| {
        depth += isize::from(c == other) - isize::from(c == wanted);
        depth < 0
    });
    found.map(|(at, _)| at)
}

fn word(words: Words, at: usize, count: usize, is_inner: bool) -> Range<usize> {
    let (line, own) = (words.text.line_at(at), words.around(at));
    let is_space = |at: usize| line.contains(&at) && words.class(at) == Class::Space;
    let next = |end: usize| words.around(end).end.max(end);
    if is_inner {
        return own.start..(1..count).fold(own.end, |end, _| next(end));
    }
    let over_a_word = |end: usize| next(if is_space(end) { next(end) } else { end });
    let end = (0..count).fold(own.start, |end, _| over_a_word(end));
    if is_space(at) { own.start..end } else { with_space(words, own.start..end) }
}

/// Extends `bytes` over trailing spaces or, if there are none, leading ones other than indentation.
fn with_space(words: Words, bytes: Range<usize>) -> Range<usize> {
    let (line, before) = (words.text.line_at(bytes.start), words.text.previous(bytes.start));
    let is_space = |at: usize| line.contains(&at) && words.class(at) == Class::Space;
    match words.around(before).start {
        _ if is_space(bytes.end) => bytes.start..words.around(bytes.end).end,
        start if is_space(before) && start > line.start => start..bytes.end,
        _ => bytes,
    }
}

fn quotation(text: &Text, at: usize, quote: char, is_inner: bool) -> Option<Range<usize>> {
    let mut is_escaped = false;
    let is_quote = |&(_, c): &(usize, char)| {
        let counts = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        counts
    };
    let line = text.after(text.line_at(at).start).take_while(|(_, c)| *c != '\n');
    let quotes: Vec<_> = line.filter(is_quote).map(|(at, _)| at).collect();
    let next = quotes.partition_point(|&quote| quote < at);
    let first =
        if quotes.get(next) == Some(&at) { next - next % 2 } else { next.saturating_sub(1) };
    let (open, close) = (*quotes.get(first)?, *quotes.get(first + 1)?);
    let words = Words { text, big: false };
    Some(if is_inner { open + 1..close } else { with_space(words, open..close + 1) })
}

fn brackets(
    text: &Text,
    at: usize,
    (open, close): (char, char),
    count: usize,
    is_inner: bool,
) -> Option<Span> {
    let inside = if text.char_at(at) == Some(open) { at + 1 } else { at };
    let around = (0..count).try_fold(inside, |at, _| unmatched(text.before(at), open, close));
    let start = around.or_else(|| Some(text.after(at).find(|(_, c)| *c == open)?.0))?;
    let end = partner(text, start)?;
    let (first, last) = (text.line_of(start), text.line_of(end));
    let has_own_lines =
        start + 1 == text.line(first).end && end == text.indented(last) && last > first + 1;
    Some(match is_inner {
        true if has_own_lines => Span::Lines(first + 1..last),
        true => Span::Bytes(start + 1..end),
        false => Span::Bytes(start..end + 1),
    })
}

fn paragraph(text: &Text, line: usize, is_inner: bool) -> Range<usize> {
    let is_blank = |line: usize| text.indented(line) == text.line(line).end;
    let start = |from: usize| {
        (0..from).rev().take_while(|&it| is_blank(it) == is_blank(from)).last().unwrap_or(from)
    };
    let end = |from: usize| {
        let alike = (from..=last_line(text)).take_while(|&it| is_blank(it) == is_blank(from));
        alike.last().map_or(from, |it| it + 1)
    };
    match start(line)..end(line) {
        own if is_inner => own,
        own if own.end <= last_line(text) => own.start..end(own.end),
        own => start(own.start.saturating_sub(1))..own.end,
    }
}
