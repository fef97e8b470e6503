//! Finds the code among a reply's blocks and sentences.

use cas_api::{Code, Error};
use cas_ports::Patterns;

use crate::extract::{
    fences::Block,
    lines::{Known, filled_lines, is_list_item, is_sentence, tidy},
    task::EditTask,
};

/// A block with one of these tags describes a change to code, and is not the code itself.
const PATCHES: [&str; 2] = ["diff", "patch"];

/// Extracts the code from `reply`, whose fenced blocks are `blocks`, with its language if known.
pub fn code(
    reply: &str,
    blocks: &[Block],
    job: &EditTask,
    patterns: &Patterns,
) -> Result<(String, Option<String>), Error> {
    let known = Known::of(job.base().unwrap_or_default());
    if blocks.is_empty() {
        return Ok((unfenced(reply, &known)?, None));
    }
    let unclear = "it is unclear where the fence around the code ends";
    Code::OneBlock.require(blocks.iter().all(|block| block.balanced), unclear)?;

    // "chmod +x a.sh" tells how to run the code, unless it is all that a new tab could hold.
    let is_usage = |block: &&Block| {
        let mut lines = filled_lines(&block.text).filter(|line| !line.starts_with("# ")).peekable();
        lines.peek().is_some()
            && lines.all(|line| patterns.usage.is_match(line) && !known.has(line))
    };
    let mut candidates: Vec<_> = blocks.iter().filter(|block| !is_usage(block)).collect();
    if candidates.is_empty() && job.base().is_none() {
        candidates.extend(blocks);
    }
    let best = choose(&candidates, job)?;
    let text = join(best, &candidates, job.base().is_some())?;

    let asked_for =
        |name: &str| job.request.split_whitespace().any(|w| w.eq_ignore_ascii_case(name));
    if let Some(language) = best.language.as_deref().or(best.tag.as_deref()) {
        let is_patch = PATCHES.contains(&language) && job.tab.language.as_deref() != Some(language);
        let why = "the reply describes a change and is not the whole code";
        Code::CodeOnly.require(!is_patch || asked_for(language), why)?;
    }
    Ok((text, best.language.clone()))
}

/// Chooses the block that holds the code: the longest in the tab's language. Otherwise it is the
/// longest with any language, or the first block if that has no language and is longer still.
fn choose<'b>(candidates: &[&'b Block], job: &EditTask) -> Result<&'b Block, Error> {
    let longest = |fits: &dyn Fn(&Block) -> bool| {
        let fitting = candidates.iter().rev().copied().filter(|block| fits(block));
        fitting.max_by_key(|block| block.text.len())
    };
    let wanted = job.tab.language.as_deref();
    if let Some(block) = longest(&|block| wanted.is_some() && block.language.as_deref() == wanted) {
        return Ok(block);
    }
    let named = longest(&|block| block.language.is_some());
    let outweighs = |first: &&Block| named.is_none_or(|named| first.text.len() > named.text.len());
    let first = candidates.first().copied().filter(|first| first.language.is_none());
    let best = first.filter(outweighs).or(named);
    let best = best
        .ok_or_else(|| Error::failed(Code::CodeOnly, "the reply has a command and not the code"))?;
    let rivals = |other: &&Block| {
        other.language.is_some() && other.language != best.language && is_comparable(other, best)
    };
    Code::OneBlock.require(!candidates.iter().any(rivals), SEVERAL).map(|()| best)
}

const SEVERAL: &str = "the reply has several code blocks, and any of them may be the code";

fn is_comparable(other: &Block, best: &Block) -> bool {
    other.text.len() * 2 > best.text.len()
}

/// Joins `best` with the short blocks of its language, except those that only quote it. Fails if
/// such a block is long or if this is an edit, since it is then unclear where the block belongs.
fn join(best: &Block, candidates: &[&Block], editing: bool) -> Result<String, Error> {
    let quoted = Known::of(&best.text);
    let mut parts = Vec::new();
    for &block in candidates {
        let adds = best.language.is_some()
            && block.language == best.language
            && !filled_lines(&block.text).all(|line| quoted.has(line));
        Code::OneBlock.require(!(adds && (editing || is_comparable(block, best))), SEVERAL)?;
        if adds || std::ptr::eq(block, best) {
            parts.push(tidy(&block.text));
        }
    }
    Ok(parts.join("\n"))
}

/// Extracts the code from a reply with no fence, dropping the sentences before and after it.
fn unfenced(reply: &str, known: &Known) -> Result<String, Error> {
    let is_remark = |line: &str| (is_sentence(line) || line.starts_with("**")) && !known.has(line);
    let is_label = |line: &str| {
        let word = line.strip_suffix(':').filter(|word| word.chars().all(char::is_alphabetic));
        word.is_some_and(|word| word.starts_with(char::is_uppercase)) && !known.has(line)
    };
    let is_prose = |line: &&&str| {
        line.trim().is_empty() || is_remark(line) || is_label(line) || is_list_item(line)
    };
    let lines: Vec<_> = reply.lines().collect();
    let tail = lines.len() - lines.iter().rev().take_while(is_prose).count();
    // A label such as "Explanation:" ends the code only if sentences follow. It may be YAML.
    let last_sentence = lines.iter().rposition(|line| line.ends_with('.')).unwrap_or(0);
    let heads_sentences = |at: usize| is_label(lines[at]) && at < last_sentence;
    let end = (tail..lines.len())
        .find(|&at| is_remark(lines[at]) || heads_sentences(at))
        .unwrap_or(lines.len());
    let lead_in = lines[..end].iter().take_while(|line| line.trim().is_empty() || is_remark(line));
    let code = &lines[lead_in.count()..end];
    Code::CodeOnly.require(!code.is_empty(), "the reply has words and no code")?;

    let is_tag = |line: &&str| line.starts_with("<think>") || line.starts_with("</think>");
    let thinks = code.iter().any(|line| is_tag(line) && !known.has(line));
    Code::CodeOnly.require(!thinks, "the reply has the model's reasoning in it")?;
    Ok(tidy(&code.join("\n")))
}
