//! Takes the content of a tab out of a model's reply. It goes by shape alone, and where two
//! readings are possible it refuses, because a wrong one would shorten the user's text.

mod fences;
mod preview;

use cas_api::{Error, Kind};
use fences::{Block, Fence, blocks};
pub use preview::Preview;

use crate::contracts::Rule;

/// A second block counts as an example, and not as more of the code, if it is this many times
/// shorter than the first.
const EXAMPLE_RATIO: usize = 3;

/// The code in a reply, and the tag of its fence.
pub fn code(
    reply: &str,
    language: Option<&str>,
    base: Option<&str>,
) -> Result<(String, Option<String>), Error> {
    let mut found = blocks(reply);
    if found.is_empty() {
        return Ok((unfenced(reply, base)?, None));
    }
    let in_language = |block: &Block| language.is_some() && block.tag.as_deref() == language;
    // Another language's block shows how to install or run the code; an untagged one, its output.
    found.sort_by_key(|b| std::cmp::Reverse((in_language(b), b.tag.is_some(), b.text.len())));
    let best = found.remove(0);
    let rival = |other: &Block| {
        let comparable = other.text.len() * EXAMPLE_RATIO > best.text.len();
        let same = other.tag == best.tag || (other.tag.is_some() && !in_language(&best));
        same && comparable && other.text != best.text
    };
    let why = "the reply has several code blocks, and any of them may be the code";
    Rule::OneBlock.require(!found.iter().any(rival), why)?;
    Ok((tidy(&best.text), best.tag))
}

/// Bare code, less the sentences before and after it.
fn unfenced(reply: &str, base: Option<&str>) -> Result<String, Error> {
    let is_new = |line: &str| !base.is_some_and(|base| base.lines().any(|known| known == line));
    let is_chatter = |line: &&str| line.trim().is_empty() || (is_sentence(line) && is_new(line));
    let lines: Vec<_> = reply.lines().skip_while(is_chatter).collect();
    let code = &lines[..lines.len() - lines.iter().copied().rev().take_while(is_chatter).count()];
    Rule::CodeOnly.require(!code.is_empty(), "the reply has words and no code")?;
    let is_tag = |line: &&str| line.starts_with("<think>") || line.starts_with("</think>");
    let thinks = code.iter().any(|line| is_tag(line) && is_new(line));
    Rule::CodeOnly.require(!thinks, "the reply has the model's reasoning in it")?;
    Ok(tidy(&code.join("\n")))
}

/// Starts with a capitalised word or a script without case, ends like a sentence, and has none of
/// the signs that code is made of.
fn is_sentence(line: &str) -> bool {
    let line = line.trim_end();
    let first = line.split(' ').next().unwrap_or_default();
    let mut letters = first.chars();
    let capitalised = letters.next().is_some_and(char::is_uppercase)
        && letters.all(|c| c.is_lowercase() || "'’,!.".contains(c));
    let caseless =
        line.starts_with(|c: char| c.is_alphabetic() && !c.is_ascii() && !c.is_lowercase());
    let outside_quotes = line.split('`').step_by(2).collect::<String>();
    (capitalised && (line.contains(' ') || line.ends_with('!')) || caseless)
        && line.ends_with(['.', ':', '!', '?', '。', '：', '！', '？'])
        && !outside_quotes.contains(['=', '{', '}', ';', '$', '<', '>', '|', '\\'])
}

/// A document or a list, out of the fence that some models wrap it in.
pub fn prose(reply: &str, base: Option<&str>) -> Result<String, Error> {
    let lines: Vec<_> =
        reply.trim_end().lines().skip_while(|line| line.trim().is_empty()).collect();
    let fences: Vec<_> =
        (0..lines.len()).filter_map(|at| Some((at, Fence::read(lines[at])?))).collect();
    let Some(((first, outer), rest)) = fences.split_first() else { return Ok(tidy(reply)) };
    let in_base = |line: &str| base.is_some_and(|base| base.lines().any(|known| known == line));
    let lead_in = &lines[..*first];
    let wraps = !in_base(lines[*first])
        && match outer.tag.as_deref() {
            Some("markdown" | "md") => {
                lead_in.len() <= 3
                    && lead_in.iter().all(|l| l.is_empty() || is_sentence(l) && !in_base(l))
            }
            None | Some("text" | "txt" | "plaintext") => {
                let closers: Vec<_> =
                    rest.iter().filter(|(_, fence)| fence.closes(outer)).collect();
                let ends_last = |(at, _): &&(usize, Fence)| *at == lines.len() - 1;
                let nested = rest.first().is_some_and(|(_, next)| !next.closes(outer));
                *first == 0
                    && closers.last().is_some_and(ends_last)
                    && (closers.len() == 1 || nested)
            }
            Some(_) => false,
        };
    if !wraps {
        return Ok(tidy(reply));
    }
    // The fences inside come in pairs, so the wrapper ends with the last one.
    match rest.split_last() {
        None => Ok(tidy(&lines[first + 1..].join("\n"))),
        Some(((last, fence), inner)) if fence.closes(outer) && inner.len() % 2 == 0 => {
            let after = &lines[last + 1..];
            let chatter =
                after.iter().all(|line| line.is_empty() || is_sentence(line) && !in_base(line));
            Rule::OneBlock.require(chatter, "the reply goes on after the fence around it")?;
            Ok(tidy(&lines[first + 1..*last].join("\n")))
        }
        Some(_) => {
            Err(Rule::OneBlock.broken("it is unclear where the fence around the reply ends"))
        }
    }
}

/// What to keep of a reply that is unfinished or broke a rule: all of it, unless it is plainly
/// one block of code.
pub fn salvage(reply: &str, kind: Kind) -> String {
    match &blocks(reply)[..] {
        [only] if kind == Kind::Code => tidy(&only.text),
        _ => reply.to_owned(),
    }
}

/// `text` in a fence that nothing in it can close.
pub fn fenced(text: &str, tag: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    format!("{fence}{tag}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Gives a model's text the BOM, line ends and ending of the text that it replaces.
pub fn styled_like(base: &str, text: &str) -> String {
    let bom = if base.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let body = text.trim_start_matches('\u{feff}').trim_end_matches('\n');
    let mostly_crlf = base.matches("\r\n").count() * 2 > base.matches('\n').count();
    let body = if mostly_crlf { body.replace('\n', "\r\n") } else { body.to_owned() };
    let ending = &base[base.trim_end_matches(['\r', '\n']).len()..];
    format!("{bom}{body}{}", if base.is_empty() { "\n" } else { ending })
}

/// No blank lines around the text, and one final line feed.
fn tidy(text: &str) -> String {
    let blank = &text[..text.len() - text.trim_start().len()];
    format!("{}\n", text[blank.rfind('\n').map_or(0, |at| at + 1)..].trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_comes_out_of_its_fence_and_its_chatter() {
        for (reply, expected) in [
            ("Sure! Here it is:\n\n```python\nprint(1)\n```\nIt prints `1`.", "print(1)\n"),
            ("Here's the code: ```python\nprint(1)\n```", "print(1)\n"),
            ("```python\nprint(1)```\nDone.", "print(1)\n"),
            ("~~~python\nprint(1)\n~~~", "print(1)\n"),
            ("```python\nprint(1)", "print(1)\n"),
            ("1. Save:\n   ```python\n   if 1:\n       go()\n   ```", "if 1:\n    go()\n"),
            (
                "```bash\npip install x y z\n```\n```python\nprint(1)\n```\n```\n1\n```",
                "print(1)\n",
            ),
            ("Sure!\nHere is the script:\n\nprint(1)\n\nThis prints `x = 1`.", "print(1)\n"),
            (
                "```python\ns = \"\"\"\n```\nx\n```\n\"\"\"\n```",
                "s = \"\"\"\n```\nx\n```\n\"\"\"\n",
            ),
            ("```sh\ncat <<'E'\n```\nx\n```\nE\n```", "cat <<'E'\n```\nx\n```\nE\n"),
            ("```python\nx = 1 << n\ns = '\"\"\"'\n```\nOk.", "x = 1 << n\ns = '\"\"\"'\n"),
            ("s = '''\n```py\nx\n```\n'''", "s = '''\n```py\nx\n```\n'''\n"),
            ("````python\n# ```\n```\n````", "# ```\n```\n"),
        ] {
            assert_eq!(code(reply, Some("python"), None).unwrap().0, expected, "{reply}");
        }
    }

    #[test]
    fn a_reply_that_is_not_one_piece_of_code_is_refused() {
        for (reply, rule) in [
            ("Which numbers do you mean?", "code-only"),
            ("<think>hmm\n</think>\nprint(1)", "code-only"),
            ("```python\ndef f():\n    pass\n```\nThen:\n```python\nprint(f())\n```", "one-block"),
            ("```html\n<p>Hello</p>\n```\n```css\np { margin: 0 }\n```", "one-block"),
        ] {
            assert_eq!(code(reply, None, None).unwrap_err().code, rule, "{reply}");
        }
    }

    #[test]
    fn a_document_keeps_the_fences_inside_it() {
        let readme = "# Tool\n\n```sh\nmake\n```\n\n```\nout\n```\n\nThe end.\n";
        for reply in [
            readme.to_owned(),
            format!("```markdown\n{readme}```"),
            format!("```\n{readme}```"),
            format!("Here it is:\n\n````md\n{readme}````\n\nAnything else?"),
        ] {
            assert_eq!(prose(&reply, None).unwrap(), readme, "{reply}");
        }
        let two_blocks = "```\na\n```\ntext\n```\nb\n```\n";
        assert_eq!(prose(two_blocks, None).unwrap(), two_blocks);
        let ambiguous = "```markdown\n# Tool\n```sh\nmake\n```\nThe end.";
        assert_eq!(prose(ambiguous, None).unwrap_err().code, "one-block");
    }

    #[test]
    fn an_edit_keeps_the_bom_the_line_ends_and_the_ending() {
        assert_eq!(styled_like("\u{feff}a\r\nb\r\n\r\n", "a\nc\n"), "\u{feff}a\r\nc\r\n\r\n");
        assert_eq!(styled_like("a\nb", "a\nc\n"), "a\nc");
    }
}
