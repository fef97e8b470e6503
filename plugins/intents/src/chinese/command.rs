//! Run, close, undo, redo and combine. Every word of such a clause must be accounted for: it is
//! filler, or it has to match a tab. That is what keeps "运行速度太慢" from running anything.

use cas_sdk::intent::{Outline, Proposal, RunOptions};

use super::{
    any,
    clause::Clause,
    lexicon::{Class, Token},
    nouns::strictly,
};
use crate::{message::Message, names::selected_tab, proposal};

pub fn propose(
    clause: &Clause,
    before: &[Clause],
    later: &[Clause],
    message: &Message,
) -> Option<Proposal> {
    let tokens = &clause.tokens[..];
    let at = tokens.iter().position(|token| token.is(Class::COMMAND))?;
    let (verb, after) = (tokens[at], &tokens[at + 1..]);
    let is_request = clause.is_request
        || tokens[0].among("把 将")
        || tokens[..at].iter().any(|it| it.among("可以 给我"))
        || (clause.is_allowed && !before.is_empty());
    // "脚本运行了" tells what has happened, and "把提案关了" or "关了提案" what should.
    let is_past = after.iter().any(|it| it.among("了")) && !is_request;
    let takes_object = verb.is(Class::CLOSE) && at == 0 && after.len() > 1 && after[0].among("了");
    let is_noun = after.first().is_some_and(|it| it.among("的 结果 效果 中"))
        || (verb.among("并") && !after.first().is_some_and(|it| it.among("一起 了")));
    if (is_past && !takes_object) || is_noun || !later.iter().all(is_remark) {
        return None;
    }
    let mut others: Vec<_> = tokens[..at]
        .iter()
        .chain(after)
        .filter(|it| !it.among("了 页 那页 出来"))
        .copied()
        .collect();
    let mut run = RunOptions::default();
    let action = if verb.is(Class::COMBINE) {
        return combine(&tokens[..at], verb, after);
    } else if verb.is(Class::RUN) {
        run = take_given(&mut others, message);
        "run"
    } else if verb.is(Class::CLOSE) {
        "close"
    } else {
        (!verb.is(Class::RETURN) || any(&others, Class::HISTORY)).then_some(())?;
        others.retain(|it| {
            !it.is(Class::HISTORY)
                && !it.among("到 成 为 对 你 做 改 一步 样子 最后 那 一版 版 回 去 来")
        });
        if verb.is(Class::REDO) { "redo" } else { "undo" }
    };
    // "运行这个：rm -rf build" is not about a tab.
    if !message.material.is_empty() && run == RunOptions::default() {
        return None;
    }
    let mut target = strictly(&others);
    if verb.among("启动") && target.kind.is_none() {
        return None;
    }
    // "提案写完了，关掉吧": an earlier clause may have said what is meant. "门开着，关上" is no tab.
    if let Some(earlier) = before.last().filter(|_| action == "close" && target == selected_tab()) {
        let nouns: Vec<_> =
            earlier.tokens.iter().filter(|it| it.is(Class::NOUN | Class::TAB)).collect();
        let is_plain = earlier.tokens[0]
            .is(Class::POINTER | Class::NEGATION | Class::PERSON | Class::VERB)
            || earlier.tokens[0].among("看 用");
        target = (is_plain || !nouns.is_empty()).then(|| strictly(nouns))?;
    }
    Some(Proposal { tentative: !target.required.is_empty(), run, ..proposal(action, target) })
}

/// A reason or a wish, and no question, condition or change of mind.
fn is_remark(clause: &Clause) -> bool {
    let wants_to_see = clause.tokens[0].text.starts_with('看') || clause.tokens[0].among("让我");
    let takes_it_back = any(&clause.tokens, Class::NEGATION) && any(&clause.tokens, Class::COMMAND);
    wants_to_see
        || !(clause.asks()
            || clause.supposes()
            || takes_it_back
            || clause.tokens[0].text.starts_with('但'))
}

/// "联网运行", "带参数 1 2 运行", "运行，输入 3"
fn take_given(tokens: &mut Vec<Token>, message: &Message) -> RunOptions {
    let mut run = RunOptions::default();
    if let Some(at) = tokens.iter().position(|it| it.among("联网")) {
        tokens.remove(at);
        run.network = true;
    }
    for (word, field) in [("输入", &mut run.input), ("参数", &mut run.arguments)] {
        let Some(at) = tokens.iter().position(|it| it.among(word)) else { continue };
        let is_value = |token: &&Token| token.text.starts_with(|c: char| c.is_ascii());
        let values: Vec<_> =
            tokens[at + 1..].iter().take_while(is_value).map(|it| it.text).collect();
        let text = if values.is_empty() { message.material.to_owned() } else { values.join(" ") };
        if !text.is_empty() {
            *field = Some(if word == "输入" { text.trim_matches('"').to_owned() } else { text });
            tokens.drain(at..=at + values.len());
            tokens.retain(|it| !it.among("用 带 使用"));
        }
    }
    run
}

/// "把 A 和 B 合并成一个文档", "合并 A 和 B", "把 A 合并到 B 里"
fn combine(before: &[Token], verb: Token, after: &[Token]) -> Option<Proposal> {
    let is_result = |at: &usize| {
        let is_led = *at == 0 && verb.text.ends_with(['成', '为', '到', '在']);
        let starts =
            after[*at].is(Class::CLASSIFIER) || after[*at].among("一起 一块 一块儿 新 新的 同");
        after[*at].among("成 为 一起 一块 一块儿 块儿")
            || (starts && (is_led || after[..*at].last().is_some_and(|it| it.among("到 在 进"))))
    };
    let (sources, result) = after.split_at((0..after.len()).find(is_result).unwrap_or(after.len()));
    let and = Token::new("", Class::AND);
    let sources: Vec<_> = before
        .iter()
        .chain([&and])
        .chain(sources)
        .filter(|it| !it.among("了 在 块儿"))
        .copied()
        .collect();
    let parts = sources.split(|it| it.is(Class::AND) || it.among("到 进"));
    let targets = parts.map(|part| {
        (
            any(part, Class::POINTER | Class::TAB),
            strictly(part.iter().filter(|it| !it.is(Class::ALL))),
        )
    });
    let targets: Vec<_> =
        targets.filter(|(points, it)| *points || *it != selected_tab()).map(|(_, it)| it).collect();

    let kind = result.iter().find_map(Token::kind);
    let outline =
        kind.map(|kind| Outline { kind: kind.into(), title: String::new(), language: None });
    let mut proposal = Proposal { outline, ..proposal("combine", selected_tab()) };
    match &targets[..] {
        [_, _, ..] => proposal.others.clone_from(&targets),
        _ if !any(&sources, Class::ALL | Class::TAB) => return None,
        [only] if !only.required.is_empty() => return None,
        only => {
            // "所有文档" are as likely to be all the tabs.
            proposal.target.kind =
                only.first().and_then(|it| it.kind.clone()).filter(|it| it != "document");
            proposal.all = true;
        }
    }
    Some(proposal)
}
