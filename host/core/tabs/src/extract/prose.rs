//! Extracts a document or a list from a reply, without the model's remarks or an enclosing fence.

use cas_api::{Code, Error, Kind};
use cas_ports::Patterns;

use crate::extract::{
    fences::Fence,
    lines::{Known, is_sentence, tidy},
    task::EditTask,
};

pub fn prose(reply: &str, job: &EditTask, patterns: &Patterns) -> Result<String, Error> {
    let known = Known::of(job.base().unwrap_or_default());
    let all: Vec<_> = reply.lines().collect();
    let is_padding = |line: &&&str| line.trim().is_empty();
    let mut lines = &all[all.iter().take_while(is_padding).count()..];

    let mut chatty = false;
    while let [first, rest @ ..] = lines
        && rest.iter().any(|line| !line.trim().is_empty())
        && (patterns.lead_in.is_match(first) && !known.has(first) || chatty && is_rule(first))
    {
        (lines, chatty) = (rest, true);
    }
    if let Some(inside) = unwrap(lines, &known)? {
        return Ok(tidy(&inside.join("\n")));
    }
    // A letter may end with "Let me know", so a sign-off goes only if it looks like the model's own.
    if let Some(last) = lines.iter().rposition(|line| !line.trim().is_empty())
        && patterns.sign_off.is_match(lines[last])
        && !known.has(lines[last])
    {
        let gap =
            &lines[last - lines[..last].iter().rev().take_while(|l| is_rule(l)).count()..last];
        let ruled_off = gap.iter().any(|line| !line.trim().is_empty());
        if !gap.is_empty() && (chatty || ruled_off || job.tab.kind == Kind::List) {
            lines = &lines[..last - gap.len()];
        }
    }
    Ok(tidy(&lines.join("\n")))
}

/// Whether a line is blank or a horizontal rule.
fn is_rule(line: &str) -> bool {
    matches!(line.trim(), "" | "---" | "***")
}

/// Returns the lines inside the fence, if there is one around the whole text.
fn unwrap<'l, 'r>(lines: &'l [&'r str], known: &Known) -> Result<Option<&'l [&'r str]>, Error> {
    let fences: Vec<_> =
        (0..lines.len()).filter_map(|at| Some((at, Fence::read(lines[at])?))).collect();
    let Some(((first, outer), rest)) = fences.split_first() else { return Ok(None) };
    let is_remark = |line: &&str| line.trim().is_empty() || is_sentence(line) && !known.has(line);
    if known.has(lines[*first]) || *first > 3 || !lines[..*first].iter().all(is_remark) {
        return Ok(None);
    }
    let last = rest.last().map_or(lines.len(), |(at, _)| *at);
    let (inside, after) = (&lines[first + 1..last], lines.get(last + 1..).unwrap_or_default());
    // The fences inside come in pairs, so a wrapper ends with the last one.
    let closes = rest.last().is_none_or(|(_, fence)| fence.closes(outer) && rest.len() % 2 == 1);
    let bytes = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
    let dominates = bytes(inside) > bytes(&lines[..*first]) + bytes(after);
    match outer.tag.as_deref() {
        Some("markdown" | "md") => {
            let is_clear = closes && (dominates || after.iter().all(is_remark));
            Code::OneBlock
                .require(is_clear, "it is unclear where the fence around the reply ends")?;
            Ok(Some(inside))
        }
        // Such a block may also be the first thing in the document.
        None | Some("text" | "txt" | "plaintext") => {
            let first_closes = rest.first().is_some_and(|(_, next)| next.closes(outer));
            let whole = closes && (rest.len() == 1 || !first_closes);
            Ok(Some(inside).filter(|_| whole && dominates && after.iter().all(is_remark)))
        }
        Some(_) => Ok(None),
    }
}
