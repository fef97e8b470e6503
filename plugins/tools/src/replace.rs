//! `replace`. Text is matched whatever its line ends are.

use std::ops::Range;

use cas_sdk::{
    Error,
    project::{self, Splice},
};
use serde::Deserialize;

use super::lines::Lines;

const MOST_QUOTED_LINES: usize = 20;

#[derive(Deserialize)]
pub struct Replace {
    path: String,
    old: String,
    new: String,
    all: Option<bool>,
}

pub fn replace(wish: Replace) -> Result<String, Error> {
    let file = project::read(&wish.path)?;
    let (splices, count) = splices(&wish, &Lines::of(&wish.path, &file.content)?)?;
    let tag = project::edit(&wish.path, &file.tag, &splices)?;
    Ok(format!("[{}#{tag}] {count} replaced", wish.path))
}

fn splices(wish: &Replace, lines: &Lines) -> Result<(Vec<Splice>, usize), Error> {
    let [old, new] = [&wish.old, &wish.new].map(|text| text.replace("\r\n", "\n"));
    if old.is_empty() || old == new {
        return Err(Error::invalid(
            "old must be some text of the file, and new must differ from it",
        ));
    }
    // The file with LF for each line end, and where each line starts in that.
    let (mut plain, mut starts) = (Vec::new(), vec![0]);
    for line in 0..lines.len() {
        plain.extend(lines.raw(line));
        plain.extend((!lines.ends_open(&(line..line + 1))).then_some(b'\n'));
        starts.push(plain.len());
    }
    let line_at = |byte: usize| starts.partition_point(|&start| start <= byte) - 1;
    let places: Vec<_> = memchr::memmem::find_iter(&plain, old.as_bytes()).collect();
    let &first = places.first().ok_or_else(|| miss(&wish.path, lines, &old))?;
    // Two that overlap are two as well.
    let again = memchr::memmem::find(&plain[first + 1..], old.as_bytes());
    if let (Some(again), false) = (again, wish.all == Some(true)) {
        let [one, other] = [first, first + 1 + again].map(|at| line_at(at) + 1);
        let why = "Give more of the text around it, or set all";
        return Err(Error::invalid(format!(
            "old occurs more than once: at lines {one} and {other}. {why}."
        )));
    }

    // The line after each counts too, since `new` may join it to the last.
    let span = |at: usize| line_at(at)..(line_at(at + old.len()) + 1).min(lines.len());
    let mut splices = Vec::new();
    for group in places.chunk_by(|&one, &next| span(next).start < span(one).end) {
        let touched: Range<usize> = span(group[0]).start..span(group[group.len() - 1]).end;
        let (mut text, mut done) = (Vec::new(), starts[touched.start]);
        for &at in group {
            text.extend([&plain[done..at], new.as_bytes()].concat());
            done = at + old.len();
        }
        text.extend(&plain[done..starts[touched.end]]);
        let new = text
            .split_inclusive(|&byte| byte == b'\n')
            .map(|it| it.strip_suffix(b"\n").unwrap_or(it));
        splices.push(lines.splice(touched, &new.collect::<Vec<_>>(), !text.ends_with(b"\n")));
    }
    lines.check_encoding(&wish.path, &splices).map(|()| (splices, places.len()))
}

fn miss(path: &str, lines: &Lines, old: &str) -> Error {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let wanted: Vec<_> = old.trim().lines().map(squeezed).collect();
    let have: Vec<_> = (0..lines.len()).map(|line| squeezed(&lines.text(line))).collect();
    let fits = |window: &[String]| window.iter().zip(&wanted).all(|(have, wanted)| have == wanted);
    let Some(at) = have.windows(wanted.len().max(1)).position(fits).filter(|_| !wanted.is_empty())
    else {
        return Error::invalid(format!(
            "old is not in {path}. Read the file, and copy the text exactly."
        ));
    };
    let quoted = (at..at + wanted.len().min(MOST_QUOTED_LINES)).map(|line| lines.text(line));
    let quoted = quoted.collect::<Vec<_>>().join("\n");
    let tabs = if quoted.contains('\t') { ", with tabs" } else { "" };
    let why = format!("old differs from {path} in whitespace. From line {} it has{tabs}:", at + 1);
    Error::invalid(format!("{why}\n{quoted}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replaced(content: &[u8], old: &str, new: &str) -> Result<Vec<u8>, Error> {
        let wish = Replace { path: "f".into(), old: old.into(), new: new.into(), all: Some(true) };
        let mut result = content.to_vec();
        for splice in splices(&wish, &Lines::of("f", content)?)?.0.into_iter().rev() {
            result.splice(splice.start as usize..splice.end as usize, splice.bytes);
        }
        Ok(result)
    }

    #[test]
    fn with_one_kind_of_line_end_it_is_a_plain_replacement() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..20_000 {
            let mut text = |most| -> String {
                (0..random.usize(..most)).map(|_| ['a', 'b', '\n'][random.usize(..3)]).collect()
            };
            let (content, old, new) = (text(12), text(4), text(5));
            for end in
                ["\n", "\r\n"].into_iter().filter(|&end| end == "\n" || content.contains('\n'))
            {
                let expected = (content.contains(&old) && !old.is_empty() && old != new)
                    .then(|| content.replace(&old, &new).replace('\n', end).into_bytes());
                let got = replaced(content.replace('\n', end).as_bytes(), &old, &new).ok();
                assert_eq!(got, expected, "{content:?} {old:?} {new:?}");
            }
        }
    }

    #[test]
    fn lines_that_stay_keep_their_own_ends_and_bytes() {
        let got = replaced(b"\xef\xbb\xbfa\r\nb\nc \xe9\r\nd", "a\nb\nc", "x\nb\ny");
        assert_eq!(got, Ok(b"\xef\xbb\xbfx\r\nb\ny \xe9\r\nd".to_vec()));
        assert_eq!(replaced(b"a\r\nb\r\r\n", "a\n", "x\n"), Ok(b"x\r\nb\r\r\n".to_vec()));
        assert!(replaced(b"caf\xe9 a\n", "a\n", "é\n").is_err());
    }
}
