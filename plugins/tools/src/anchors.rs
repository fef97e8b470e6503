//! Where the lines of an earlier text are now.

use std::ops::Range;

use memchr::memmem;
use similar::{Algorithm, DiffOp, capture_diff_slices};

pub struct Anchors<'t> {
    then: Vec<&'t [u8]>,
    now: Vec<&'t [u8]>,
    changes: Vec<DiffOp>,
}

impl<'t> Anchors<'t> {
    pub fn new(then: Vec<&'t [u8]>, now: Vec<&'t [u8]>) -> Self {
        Self { changes: capture_diff_slices(Algorithm::Myers, &then, &now), then, now }
    }

    /// `None` unless they are unchanged, have moved together with a neighbour, and that stretch could
    /// not be taken for another. An insertion goes with the line before it.
    pub fn find(&self, lines: &Range<usize>) -> Option<Range<usize>> {
        if lines.end == 0 {
            return Some(0..0);
        }
        let anchor = lines.start.min(lines.end - 1)..lines.end;
        let (was, is) = self.changes.iter().find_map(|change| {
            let (was, is) = (change.old_range(), change.new_range());
            let holds = was.start <= anchor.start && anchor.end <= was.end;
            (matches!(change, DiffOp::Equal { .. }) && holds).then_some((was, is))
        })?;
        let stretch = joined(&self.then[was.clone()]);
        let once = |lines: &[&[u8]]| {
            let text = joined(lines);
            memmem::find(&text, &stretch)
                .is_some_and(|at| memmem::find(&text[at + 1..], &stretch).is_none())
        };
        let has_neighbour = was.len() > anchor.len() || was.len() == self.then.len();
        (has_neighbour && once(&self.then) && once(&self.now))
            .then(|| lines.start - was.start + is.start..lines.end - was.start + is.start)
    }
}

/// So that a search for whole lines takes linear time, however many of them are alike.
fn joined(lines: &[&[u8]]) -> Vec<u8> {
    [b"\n", &*lines.join(&b'\n'), b"\n"].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_followed_only_where_there_is_no_doubt() {
        let lines = |text: &'static str| text.split(' ').map(str::as_bytes).collect();
        for (then, now, wanted, expected) in [
            ("a b c", "x y a b c", 1..2, Some(3..4)),
            ("a b c", "x a b c", 3..3, Some(4..4)),
            ("a b c", "a B c", 1..2, None),
            ("a b c d", "a b x c d", 1..3, None),
            ("a } b", "x } y", 1..2, None),
            ("a b", "a b a b", 0..1, None),
            ("a b x a b", "a b", 3..4, None),
        ] {
            assert_eq!(
                Anchors::new(lines(then), lines(now)).find(&wanted),
                expected,
                "{then} / {now}"
            );
        }
    }
}
