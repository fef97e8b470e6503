//! Requests for something new, and the titles of their tabs.

use cas_sdk::intent::{Outline, Proposal};

use super::{
    any,
    clause::Clause,
    lexicon::{Class, Token},
    nouns::mentions,
};
use crate::{languages::language, names::selected_tab, proposal};

const TITLE_CHARS: usize = 16;

/// With the verb at `at`.
pub fn propose(clause: &Clause, at: usize, later: &[Clause]) -> Option<Proposal> {
    let (before, [verb, after @ ..]) = clause.tokens.split_at(at) else { return None };
    if let Some(new) = new_place(after) {
        let (kind, others) = (after[new].kind()?, mentions(before));
        let outline = Some(outline(kind, &after[new..], 0));
        return Some(Proposal {
            tentative: false,
            outline,
            others,
            ..proposal("create", selected_tab())
        })
        .filter(|_| clause.tokens[0].among("把 将"));
    }
    let skipped = after.iter().take_while(|it| it.among("一下 下 成 出 给我")).count();
    let object = &after[skipped..];
    // "这题用 Java 写一下"
    if object.is_empty()
        && verb.is(Class::WRITE)
        && clause.has_material
        && programming_language(before).is_some()
    {
        let outline = Some(outline("code", &clause.tokens, clause.tokens.len()));
        return Some(Proposal { tentative: false, outline, ..proposal("create", selected_tab()) });
    }
    let is_counted = object.first()?.is(Class::CLASSIFIER);
    let tells = |tokens: &[Token]| {
        any(tokens, Class::PERSON | Class::STATEMENT | Class::NEGATION | Class::COMMAND)
            || tokens.iter().any(|it| it.among("了"))
    };
    let is_led =
        before.first().is_none_or(|it| it.is(Class::PREPOSITION) || language_of(it).is_some())
            || (is_counted
                && !tells(before)
                && !tells(object)
                && (verb.text.len() > 3 || verb.is(Class::WRITE) || verb.among("建 列 来 做")));
    // "购物清单来一份"
    let start = if object.len() == 1 && is_counted && any(before, Class::NOUN) {
        0
    } else {
        at + 1 + skipped
    };
    // "写代码很累" and "写了一个脚本" tell, and do not ask.
    let is_statement = object[0].among("了 得 的 过 完 好 不")
        || (!is_counted
            && (any(object, Class::STATEMENT)
                || !(clause.is_request || object.last()?.is(Class::NOUN) || !before.is_empty())));
    let asks_after = !is_counted && later.first().is_some_and(Clause::asks);
    if !verb.is(Class::CREATE) || !is_led || is_statement || asks_after {
        return None;
    }
    let named = &clause.tokens[start..];
    let kind = match head(named).and_then(|at| named[at].kind()) {
        Some(kind) => kind,
        None if programming_language(&clause.tokens).is_some() || verb.is(Class::PROGRAM) => "code",
        None if object[0].text.ends_with(['篇', '封', '首']) => "document",
        None if verb.text.starts_with('列') && is_counted => "list",
        None if verb.is(Class::WRITE) && (is_counted || clause.is_request) => "document",
        None => return None,
    };
    let (others, about_selected) = (mentions(before), any(before, Class::POINTER));
    let outline = Some(outline(kind, &clause.tokens, start));
    Some(Proposal {
        tentative: false,
        outline,
        others,
        about_selected,
        ..proposal("create", selected_tab())
    })
}

/// The noun in "记到一个新清单里", among what follows the verb.
pub fn new_place(after: &[Token]) -> Option<usize> {
    let new = after.iter().take(3).position(|it| it.among("新 新的 单独 另"))?;
    let noun = new
        + after[new..]
            .iter()
            .position(|it| it.is(Class::DOCUMENT | Class::LIST | Class::GENERIC))?;
    after[0].among("到 进 入 成").then_some(noun)
}

/// A noun phrase ends with its head, but a purpose may follow that: "一个函数返回质数的列表".
fn head(object: &[Token]) -> Option<usize> {
    let run_from = |start: usize| {
        let first = start + object[start..].iter().position(|it| it.is(Class::NOUN))?;
        Some(first + object[first + 1..].iter().take_while(|it| it.is(Class::NOUN)).count())
    };
    let first = run_from(0)?;
    let is_lead = |it: &Token| {
        it.is(Class::CLASSIFIER | Class::QUALITY | Class::NOUN)
            || it.among("的")
            || language_of(it).is_some()
    };
    let has_purpose = object[first].is(Class::CODE)
        && object[..first].iter().all(is_lead)
        && object.get(first + 1).is_some_and(|next| !next.among("的") && !next.text.is_ascii())
        && (any(&object[first..], Class::VERB)
            || !object.last().is_some_and(|last| last.is(Class::DOCUMENT | Class::LIST)));
    let after_modifiers = object.iter().rposition(|it| it.among("的")).and_then(run_from);
    let last = Some(object.len() - 1).filter(|&at| {
        object[at].is(Class::NOUN) && (object[at].is(Class::CODE) || !object[first].is(Class::LIST))
    });
    if has_purpose { Some(first) } else { after_modifiers.or(last).or(Some(first)) }
}

fn language_of(token: &Token) -> Option<(&'static str, &'static str)> {
    token.text.is_ascii().then(|| language(&token.text.to_ascii_lowercase())).flatten()
}

fn programming_language(tokens: &[Token]) -> Option<(&'static str, &'static str)> {
    tokens.iter().take_while(|it| !it.among("关于 介绍")).find_map(language_of)
}

/// For the object that starts at `start`.
pub fn outline(kind: &str, tokens: &[Token], start: usize) -> Outline {
    let (object, named) =
        (&tokens[start..], programming_language(tokens).filter(|_| kind == "code"));
    let given = object
        .windows(2)
        .find(|it| it[0].among("名为 叫 叫做"))
        .map(|it| it[1].text.trim_matches('"'));
    let phrase = &object[..head(object).map_or(object.len(), |at| at + 1)];
    let phrase = &phrase[phrase.iter().take_while(|it| it.is(Class::CLASSIFIER)).count()..];
    let words = |tokens: &[Token]| -> String {
        let kept = tokens.iter().filter(|it| !it.among("关于 有关 的 简单 简短 新的"));
        kept.map(|it| language_of(it).map_or(it.typed.trim_matches('"'), |(_, name)| name))
            .collect()
    };
    let short = &phrase[phrase.iter().rposition(|it| it.among("的")).unwrap_or(0)..];
    let title =
        [words(phrase), words(short)].into_iter().find(|it| it.chars().count() <= TITLE_CHARS);
    let title = given
        .map(str::to_owned)
        .or(title)
        .unwrap_or_else(|| words(short).chars().take(TITLE_CHARS).collect());
    Outline { kind: kind.into(), title, language: named.map(|(tag, _)| tag.into()) }
}
