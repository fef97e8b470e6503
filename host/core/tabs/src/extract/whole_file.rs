//! Takes a file's new text out of a small model's reply. Asked for the whole file, such a model often
//! gives only the part around its change, and drops blank lines.

use std::ops::Range;

use similar::{DiffTag, TextDiff};

use crate::extract::{
    fences::blocks,
    lines::{Known, filled_lines, styled_like},
};

/// A text counts as a changed form of another if they have this share in common.
const LEAST_SIMILARITY: f32 = 0.7;

/// Returns what the file `old` is to become, if that differs, or why the reply cannot be used.
///
/// Lines that the reply only leaves out stay, if they are blank or at either end of the file.
pub fn from_reply(reply: &str, old: &str) -> Result<Option<String>, &'static str> {
    let block = blocks(reply).into_iter().next().filter(|it| it.balanced);
    let block =
        block.filter(|it| !it.text.trim().is_empty()).ok_or("the model wrote no text for it")?;
    // Writing the file gives it its BOM and its line ends back.
    let old = old.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let known = Known::of(&old);
    let is_related = filled_lines(&old).nth(1).is_none()
        || block.text.lines().any(|line| known.has(line))
        || TextDiff::from_unicode_words(&old, &block.text).ratio() >= LEAST_SIMILARITY;
    if !is_related && is_one_more_definition(&block.text, &old) {
        let both = format!("{}\n\n{}", old.trim_end(), block.text.trim_matches('\n'));
        return Ok(Some(styled_like(&old, &both, "\n")));
    } else if !is_related {
        return Err("the model's text has too little in common with it");
    }
    let before = Vec::from_iter(old.lines());
    let after = Vec::from_iter(block.text.trim_matches('\n').lines());
    let lines = with_omissions(&before, &after).ok_or("the model's text leaves out too much")?;
    match (lines == before, filled_lines(&block.text).eq(filled_lines(&old))) {
        (true, true) => Ok(None),
        (true, false) => Err("the model's text only leaves lines out"),
        (false, _) => Ok(Some(styled_like(&old, &lines.join("\n"), "\n"))),
    }
}

/// Whether `text` starts with the keyword of one of the file's own definitions, and has a new name.
fn is_one_more_definition(text: &str, old: &str) -> bool {
    fn head(line: &str) -> Option<&str> {
        line.split_once('(').map(|(head, _)| head).filter(|head| !head.starts_with([' ', '\t']))
    }
    let keyword = |head: &str| head.rsplit_once(' ').map(|(keyword, _)| keyword.to_owned());
    let Some(new) = filled_lines(text).next().and_then(head) else { return false };
    let mut heads = old.lines().filter_map(head);
    heads.clone().all(|it| it != new)
        && heads.any(|it| keyword(it).is_some_and(|it| Some(it) == keyword(new)))
}

/// Returns the lines `after` with those put back that they omit, or nothing if that is unclear.
fn with_omissions<'t>(before: &[&'t str], after: &[&'t str]) -> Option<Vec<&'t str>> {
    let diff = TextDiff::from_slices(before, after);
    let hunks = Vec::from_iter(diff.ops().iter().map(|it| it.as_tag_tuple()));
    let changed = hunks.iter().filter(|(tag, ..)| *tag != DiffTag::Equal);
    let added = Vec::from_iter(changed.flat_map(|(.., new)| &after[new.clone()]));
    let mut lines = Vec::new();
    for (_, gone, new) in hunks {
        let (is_first, is_last) = (gone.start == 0, gone.end == before.len());
        let (gone, new) = (&before[gone], &after[new]);
        let mut filled = gone.iter().filter(|line| !line.trim().is_empty()).peekable();
        let is_blank = filled.peek().is_none();
        let is_moved = filled.clone().all(|line| added.contains(&line));
        let is_short = (is_first || is_last) && !is_moved && filled.count() > new.len();
        let kept = match new {
            [] if is_blank || is_short => gone,
            [.., _] if is_short => {
                let at = place_of(new, gone, (is_first, is_last))?;
                lines.extend([&gone[..at.start], new, &gone[at.end..]].concat());
                continue;
            }
            _ => new,
        };
        lines.extend_from_slice(kept);
    }
    Some(lines)
}

/// Returns which of the lines `gone` the fewer lines `new` stand for. At an end of the file, the reply
/// may start or stop with a line that it has changed, and omit what is beyond that.
fn place_of(
    new: &[&str],
    gone: &[&str],
    (is_first, is_last): (bool, bool),
) -> Option<Range<usize>> {
    let is_like =
        |one: &str, other: &str| TextDiff::from_chars(one, other).ratio() >= LEAST_SIMILARITY;
    let (first, last) = (*new.first()?, *new.last()?);
    let mut starts = [0, gone.len() - new.len()].into_iter();
    let start = if is_first { starts.find(|&at| is_like(gone[at], first))? } else { 0 };
    let mut ends = [gone.len(), start + new.len()].into_iter();
    let end = if is_last { ends.find(|&at| is_like(gone[at - 1], last))? } else { gone.len() };
    Some(start..end)
}

#[cfg(test)]
mod tests {
    use super::from_reply;

    #[test]
    fn what_a_reply_only_leaves_out_stays() {
        let old = "head\n\n\n[a]\nx = 1\n\ny = 2\nz = 3\ntail\n";
        for (text, expected) in [
            ("[a]\nx = 5\ny = 2", "head\n\n\n[a]\nx = 5\ny = 2\nz = 3\ntail\n"),
            ("head\n\n[a]\nx = 1\ny = 2\ntail", "head\n\n\n[a]\nx = 1\n\ny = 2\ntail\n"),
            ("[a]\nx = 5", "head\n\n\n[a]\nx = 5\n\ny = 2\nz = 3\ntail\n"),
            ("x = 5\n\ny = 2", "head\n\n\n[a]\nx = 5\n\ny = 2\nz = 3\ntail\n"),
            ("z = 3\ntail\nmore", "head\n\n\n[a]\nx = 1\n\ny = 2\nz = 3\ntail\nmore\n"),
        ] {
            let reply = format!("Here it is:\n```ini\n{text}\n```\nAnything else?");
            assert_eq!(from_reply(&reply, old), Ok(Some(expected.into())), "{text}");
            let saved_on_windows = format!("\u{feff}{}", old.replace('\n', "\r\n"));
            assert_eq!(from_reply(&reply, &saved_on_windows), Ok(Some(expected.into())), "{text}");
        }
        assert_eq!(from_reply("```\nnew\n```", ""), Ok(Some("new\n".into())));
    }

    #[test]
    fn a_rename_may_change_every_line() {
        let new =
            from_reply("```\nlet sum = 1 + 2;\nprint(sum);\n```", "let s = 1 + 2;\nprint(s);\n");
        assert_eq!(new, Ok(Some("let sum = 1 + 2;\nprint(sum);\n".into())));
    }

    #[test]
    fn a_line_that_has_moved_is_not_put_back() {
        assert_eq!(from_reply("```\na\nb\n```", "b\na\n"), Ok(Some("a\nb\n".into())));
    }

    #[test]
    fn a_reply_that_may_have_replaced_or_omitted_an_end_is_refused() {
        for text in ["[a]\nnew = 9", "new = 9\ntail"] {
            let new = from_reply(&format!("```\n{text}\n```"), "[a]\nx = 1\ny = 2\ntail\n");
            assert_eq!(new, Err("the model's text leaves out too much"), "{text}");
        }
    }

    #[test]
    fn a_lone_new_definition_is_added_and_a_second_one_of_a_name_is_not() {
        let old = "def first(items):\n    return items[0]\n";
        let new = from_reply("```\ndef greet():\n  print('hello', end='')\n```", old);
        assert_eq!(new, Ok(Some(format!("{old}\ndef greet():\n  print('hello', end='')\n"))));
        assert!(from_reply("```\ndef first():\n  print('hello', end='')\n```", old).is_err());
    }

    #[test]
    fn a_refusal_an_unrelated_text_and_a_quotation_change_nothing() {
        for reply in ["I cannot edit files.", "```\n```", "```sh\nnpm version\n```", "```\nb\n```"]
        {
            assert_eq!(from_reply(reply, "a\nb\nc\n").ok().flatten(), None, "{reply}");
        }
    }
}
