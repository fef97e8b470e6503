//! The nouns that may name a tab.

use cas_sdk::intent::Target;

use super::lexicon::{Class, Token};
use crate::names::{name, selected_tab};

fn name_of(token: &Token) -> String {
    let known = name(token.text.trim_matches('"').to_lowercase().trim_end_matches("事项"));
    if token.typed == token.text { known } else { format!("{}|{known}", token.typed) }
}

/// Every token is filler, or has to match a tab.
pub fn strictly<'t>(tokens: impl IntoIterator<Item = &'t Token<'t>>) -> Target {
    let mut target = selected_tab();
    for token in tokens {
        if token.is(Class::GENERIC) {
            target.kind = token.kind().map(Into::into);
            target.hints.extend((!target.required.is_empty()).then(|| name_of(token)));
        } else if !token.is(Class::FILLER | Class::POINTER | Class::BRIEFLY | Class::TAB) {
            target.required.push(name_of(token));
        }
    }
    target
}

/// Each noun for a tab, with the word that stands before it: "购物清单".
fn named<'t>(tokens: &'t [Token]) -> impl Iterator<Item = (Option<&'t Token<'t>>, &'t Token<'t>)> {
    let is_modifier = |token: &&Token| {
        token.class.difference(Class::OTHER | Class::PART | Class::NOUN).is_empty()
            && token.text.len() > 3
    };
    let is_name = |token: &Token| token.is(Class::NOUN) || token.text.starts_with('@');
    let nouns = tokens.iter().enumerate().filter(move |(_, token)| is_name(token));
    nouns.map(move |(at, noun)| (tokens[..at].last().filter(is_modifier), noun))
}

pub fn add_hints(tokens: &[Token], target: &mut Target) {
    for (modifier, noun) in named(tokens) {
        target.hints.extend(modifier.map(name_of));
        match noun.is(Class::GENERIC) {
            true => target.kind = noun.kind().map(Into::into),
            false => target.hints.push(name_of(noun)),
        }
    }
}

/// Returns a target for each tab that the tokens name.
pub fn mentions(tokens: &[Token]) -> Vec<Target> {
    let mention = |(modifier, noun): (Option<&Token>, &Token)| {
        let mut target = strictly([noun]);
        target.hints.extend(modifier.map(name_of));
        target
    };
    named(tokens).map(mention).collect()
}
