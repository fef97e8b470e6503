//! Cuts an instruction into clauses and takes the politeness off each.

use super::{
    any,
    lexicon::{Class, Token, tokens},
};
use crate::message::{Message, is_han};

#[derive(Default)]
pub struct Clause<'t> {
    pub tokens: Vec<Token<'t>>,
    /// It has 请, 帮我 or 吧, so it is a request whatever its verb's aspect.
    pub is_request: bool,
    /// It is the last, and more lines or what a colon introduces follow.
    pub has_material: bool,
    /// It starts with 可以.
    pub is_allowed: bool,
    /// It starts with 你 or with a word such as 请.
    pub is_addressed: bool,
    has_question_mark: bool,
}

/// A space between two characters stands for a comma. Quoted text never starts a clause.
pub fn clauses<'m>(message: &'m Message) -> Vec<Clause<'m>> {
    let (text, mut clauses) = (&message.instruction, Vec::new());
    let (mut start, mut is_quoted, mut last) = (0, false, ' ');
    for (at, c) in text.char_indices() {
        let next = text[at + c.len_utf8()..].chars().next();
        is_quoted ^= c == '"';
        let ends = match c {
            ',' | ';' | '!' | '?' | '…' => true,
            '.' => !next.is_some_and(|next| next.is_ascii_alphanumeric()),
            ' ' => {
                is_han(last) && next.is_some_and(is_han) && !text[start..at].contains(['@', '参'])
            }
            _ => false,
        };
        if ends && !is_quoted {
            clauses.push(Clause::new(&text[start..at], c == '?'));
            start = at + c.len_utf8();
        }
        last = c;
    }
    clauses.push(Clause::new(&text[start..], false));
    clauses.retain(|clause| !clause.tokens.is_empty());
    clauses
        .last_mut()
        .into_iter()
        .for_each(|last| last.has_material = !message.material.is_empty());
    clauses
}

impl<'t> Clause<'t> {
    fn new(text: &'t str, mut has_question_mark: bool) -> Self {
        let mut all = tokens(text);
        // "撤回撤回"
        all.dedup_by(|next, last| next.text == last.text && next.is(Class::COMMAND));
        // In "整个提案都不对" it is "the whole", and in "整个爬虫" it is "make one".
        let whole = all.windows(2).position(|it| it[0].among("整") && it[1].among("个"));
        if let Some(at) = whole.filter(|&at| {
            any(
                &all[at + 2..],
                Class::VERB | Class::COMMAND | Class::STATEMENT | Class::ALL | Class::NEGATION,
            )
        }) {
            all.splice(at..at + 2, [Token::new("整个", Class::POINTER)]);
        }
        let is_lead = |token: &&Token| token.is(Class::OPENER | Class::CAN | Class::FAVOUR);
        let mut lead: Vec<_> = all.drain(..all.iter().take_while(is_lead).count()).collect();
        // "为我的学生写一封信"
        if all.first().is_some_and(|it| it.among("的"))
            && lead.last().is_some_and(|it| it.is(Class::FAVOUR))
        {
            all[0] = Token::new("给", Class::PREPOSITION);
        }
        // "给我一份清单" has no other verb.
        if lead.last().is_some_and(|it| it.among("给我 给我们"))
            && all.first().is_some_and(|it| it.is(Class::CLASSIFIER))
        {
            all.insert(0, Token::new("", Class::MAKE));
        }
        let mut tail = all.split_off(
            all.len() - all.iter().rev().take_while(|it| it.is(Class::PARTICLE)).count(),
        );
        // "能跑吗" asks whether it runs, and "能跑一下吗" asks for a run.
        let is_softened = any(&all, Class::BRIEFLY | Class::CLASSIFIER)
            || all.first().is_some_and(|it| it.among("把 给 在"));
        let asks_kindly = any(&lead, Class::FAVOUR) || (any(&lead, Class::CAN) && is_softened);
        if asks_kindly {
            tail.extend(all.pop_if(|last| last.among("吗 么 不")));
        }
        let is_tagged =
            tail.iter().any(|it| it.text.ends_with(['吗', '么']) || it.text.contains('不'));
        has_question_mark &= !asks_kindly && !is_tagged;
        has_question_mark |=
            !asks_kindly && lead.iter().any(|it| it.is(Class::CAN) && !it.among("可以 方便"));
        let is_addressed = lead.iter().any(|it| it.is(Class::FAVOUR) || it.among("你 您"));
        lead.append(&mut tail);
        let is_request = asks_kindly || lead.iter().any(|it| it.among("吧 呗 先 赶紧 直接"));
        let is_allowed = lead.iter().any(|it| it.among("可以"));
        Self {
            tokens: all,
            is_request,
            is_allowed,
            is_addressed,
            has_material: false,
            has_question_mark,
        }
    }

    /// In "写一篇关于如何学习的文章" the question is only the topic.
    pub fn asks(&self) -> bool {
        let first = self.tokens.iter().position(|token| token.is(Class::QUESTION));
        let is_topic = |at: usize| {
            let (before, after) = self.tokens.split_at(at);
            let is_made =
                before.windows(2).any(|it| it[0].is(Class::CREATE) && it[1].is(Class::CLASSIFIER));
            let is_led = before.iter().any(|it| it.among("关于 介绍 说明 解释"));
            is_made && (is_led || after.last().is_some_and(|it| it.is(Class::NOUN)))
        };
        self.has_question_mark || first.is_some_and(|at| !is_topic(at))
    }

    /// After a condition, a later time or reported speech, an imperative is not a request.
    pub fn supposes(&self) -> bool {
        let verb = self.tokens.iter().position(|it| it.is(Class::VERB | Class::COMMAND));
        let ends_so =
            self.tokens.last().is_some_and(|it| it.among("的话 之前 之后 以后 的时候 说"));
        any(&self.tokens[..verb.unwrap_or(self.tokens.len())], Class::CONDITION)
            && !self.tokens[0].is(Class::PREPOSITION)
            || (ends_so && !any(&self.tokens, Class::RETURN | Class::UNDO | Class::PREPOSITION))
    }

    /// What somebody said or wants, in full.
    pub fn reports(&self) -> bool {
        let mut conditions = self.tokens.iter().filter(|it| it.is(Class::CONDITION));
        let is_whole = self.tokens.last().is_some_and(|last| !last.is(Class::CONDITION));
        self.supposes() && is_whole && conditions.all(|it| it.among("说 让我 叫我"))
    }

    /// "运行一下，等等，先别"
    pub fn retracts(&self) -> bool {
        let is_it =
            |token: &Token| token.is(Class::NEGATION) || token.among("等 对 了 开玩笑 的 一下");
        self.tokens.iter().all(is_it) && !self.tokens.iter().any(|it| it.among("不用 不要 不需要"))
    }
}
