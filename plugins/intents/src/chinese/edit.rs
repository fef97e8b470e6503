//! Requests to change a tab that is open.

use cas_sdk::intent::Proposal;

use super::{
    any,
    clause::Clause,
    lexicon::{Class, Token},
    nouns::{add_hints, mentions},
};
use crate::{
    names::{name, selected_tab},
    proposal,
};

const NAMES_TEXT: Class = Class::NOUN.union(Class::PART);
/// What may follow a verb of one character, which is otherwise part of some other word.
const COMPLEMENTS: &str = "上 到 成 为 进 入 掉 得 了 在 回 好 删";

/// With the verb at `at`.
pub fn propose(
    clause: &Clause,
    at: usize,
    earlier: &[Clause],
    later: &[Clause],
) -> Option<Proposal> {
    let (before, [verb, after @ ..]) = clause.tokens.split_at(at) else { return None };
    let is_led = before.first().is_some_and(|first| first.is(Class::PREPOSITION));
    let is_named = |tokens: &[Token]| {
        any(tokens, NAMES_TEXT) || tokens.iter().any(|it| it.text.starts_with('@'))
    };
    let points = |tokens: &[Token]| is_named(tokens) || tokens.iter().any(|it| it.among("它"));
    let next_is = |words: &str| after.first().is_some_and(|next| next.among(words));

    let is_meant = if verb.is(Class::EDIT) {
        let goes_on = |next: &Token| {
            next.among(COMPLEMENTS)
                || next.is(Class::CLASSIFIER
                    | Class::BRIEFLY
                    | Class::QUALITY
                    | Class::ALL
                    | NAMES_TEXT)
                || next.text.starts_with(|c: char| c.is_ascii() || "两三几".contains(c))
        };
        let is_alone =
            after.is_empty() && before.is_empty() && (clause.is_request || clause.has_material);
        verb.text.chars().count() > 1
            || after.first().is_some_and(goes_on)
            || is_named(before)
            || is_alone
    } else if verb.is(Class::CREATE) {
        // "给提案写个结论", "写得正式一点", where "把笔记整理成报告" makes something new.
        // In "写个解析器处理这种日志" the last word is not what is written.
        let has_purpose = any(after, Class::VERB | Class::POINTER);
        let adds_a_part = !any(after, Class::NOUN)
            && any(after, Class::PART)
            && (is_led || (after.last().is_some_and(|it| it.is(Class::PART)) && !has_purpose));
        let is_inside = before.first().is_some_and(|it| it.among("在 往 给"))
            && any(before, Class::GENERIC)
            && !any(after, Class::NOUN)
            || (is_led && is_named(before) && before.last().is_some_and(|it| it.among("里 中")));
        verb.is(Class::ALTER)
            && (adds_a_part
                || is_inside
                || (points(before)
                    && (next_is("得 的 一下 下 成") || any(after, Class::QUALITY))
                    && !any(after, Class::NOUN)))
    } else {
        verb.is(Class::ALTER)
            && (points(before)
                || points(after)
                || (next_is("成 为")
                    && (before.is_empty() || is_led || verb.among("调 设"))
                    && !clause.has_material))
    };
    // A topic before the verb is a thing, and never who did it or when.
    let is_topic = is_named(before)
        || next_is("成 为 掉 一下 下")
        || (next_is("到") && is_named(after))
        || verb.text.ends_with('掉');
    let has_subject =
        any(before, Class::PERSON | Class::NEGATION | Class::STATEMENT | Class::COMMAND)
            || !is_topic;
    let result = after.iter().position(|it| it.among("成 为") || it.is(Class::CLASSIFIER));
    let own = &after[..result.unwrap_or(after.len())];
    let is_comparative = any(after, Class::BRIEFLY) || after.iter().any(|it| it.among("更"));
    // In "已经完成的任务" the word belongs to the noun, and in "让脚本跑完再退出" to what is wanted.
    let main = &own[own.iter().rposition(|it| it.among("的")).filter(|&at| at > 0).unwrap_or(0)..];
    let is_statement = (any(main, Class::STATEMENT) && !(verb.among("让") && before.is_empty()))
        || (own.iter().any(|it| it.among("了"))
            && !clause.is_request
            && !before.iter().any(|it| it.among("把 将 给我")))
        || (next_is("得 的") && !is_comparative);
    // In "修改意见我明天给你" and "润色这件事不着急" the verb starts a topic, and more is said of that.
    let is_comment =
        |pair: &[Token]| pair[0].is(Class::PERSON | Class::NEGATION) && !pair[1].among("的");
    let starts_a_topic = before.is_empty()
        && !clause.is_request
        && verb.is(Class::EDIT)
        && !any(main, NAMES_TEXT)
        && main.windows(2).skip(1).any(is_comment);
    // "补充一下，我明天请假"
    let is_aside = verb.among("补充")
        && before.is_empty()
        && after.iter().all(|it| it.among("一下 下"))
        && later
            .first()
            .and_then(|next| next.tokens.first())
            .is_some_and(|it| it.is(Class::PERSON));
    let is_elsewhere = any(&clause.tokens, Class::ELSEWHERE) && !is_named(&clause.tokens);
    let removes_a_tab = verb.text.starts_with('删')
        && clause.tokens.iter().all(|it| {
            it.is(Class::EDIT | Class::NOUN | Class::TAB | Class::POINTER | Class::FILLER)
                || it.among("了")
        });
    if !is_meant
        || (!before.is_empty() && !is_led && has_subject)
        || is_statement
        || starts_a_topic
        || is_aside
        || is_elsewhere
        || removes_a_tab
        || super::create::new_place(after).is_some()
        || later.first().is_some_and(Clause::asks)
    {
        return None;
    }
    Some(aim(earlier, before, verb, after))
}

/// "提案再简洁一点"
pub fn without_a_verb(clause: &Clause, earlier: &[Clause]) -> Option<Proposal> {
    let [topic @ .., quality, degree] = &clause.tokens[..] else { return None };
    // "最后那段不要了"
    let is_unwanted = quality.among("不要")
        && degree.among("了")
        && topic.last().is_some_and(|it| it.is(Class::PART) || it.among("那段 这段"));
    let is_wish = quality.is(Class::QUALITY) && degree.among("一点 一点儿 点 点儿 一些 些");
    let is_plain = !any(topic, Class::STATEMENT | Class::PERSON | Class::NEGATION);
    (is_plain && (is_unwanted || (is_wish && any(topic, NAMES_TEXT))))
        .then(|| aim(earlier, topic, quality, &[]))
}

fn aim(earlier: &[Clause], before: &[Token], verb: &Token, after: &[Token]) -> Proposal {
    let mut proposal = proposal("edit", selected_tab());
    let destination = after.first().is_some_and(|it| it.among("到 进 入")) || verb.among("加入");
    // "根据清单修改提案", "把清单里的任务加到提案里"
    let is_source = before.first().is_some_and(|it| it.is(Class::SOURCE))
        || (destination && any(after, Class::NOUN));
    // What is added, or what a thing becomes, is no tab: "加一个函数", "改成列表".
    let new = after.iter().position(|it| it.among("成 为") || it.is(Class::CLASSIFIER));
    let after = &after[..new.filter(|_| !destination).unwrap_or(after.len())];
    for tokens in earlier.iter().map(|clause| &clause.tokens[..]).chain([before, after]) {
        match std::ptr::eq(tokens, before) && is_source
            || tokens.first().is_some_and(|it| it.is(Class::SOURCE))
        {
            true => proposal.others.extend(mentions(tokens)),
            false => add_hints(tokens, &mut proposal.target),
        }
    }
    // A title need not have a noun that is known here: "给年会安排加个结尾".
    if let ([lead, place @ ..], false) = (before, is_source)
        && lead.among("给 在 往 为 对")
    {
        let words = place.iter().take_while(|it| !it.among("里 中 的 上"));
        proposal.target.hints.extend(
            Some(words.map(|it| it.text).collect::<String>())
                .filter(|it| it.len() > 3)
                .map(|it| name(&it)),
        );
    }
    if verb.among("勾 勾掉 划掉 打勾 打钩 打个勾 标记 标") {
        proposal.target.kind.get_or_insert("list".into());
    } else if before
        .iter()
        .chain(after)
        .any(|it| it.among("引言 前言 摘要 结论 段落 章节 一章 那一章"))
    {
        proposal.target.kind.get_or_insert("document".into());
    }
    proposal
}
