//! What has been learnt: a score for each kind, language and style.

use std::collections::BTreeMap;

use cas_sdk::{
    Error,
    advisor::Occasion,
    command::{Block, Reply},
    state,
};

use super::styles::{STYLES, Style};

const KEY: &str = "scores";
/// A score makes a preference from here on.
const HABIT: u32 = 3;
/// An old habit gives way to a new one after this many requests at most.
const HIGHEST: u32 = 10;
const MOST_SCORES: usize = 100;
const INSTRUCTION_CHARS: usize = 300;

/// By group and name, such as `("style", "concise")`.
#[derive(Default)]
pub struct Profile(BTreeMap<(String, String), u32>);

impl Profile {
    pub fn load() -> Result<Self, Error> {
        let score = |line: &str| {
            let mut fields = line.split('\t').map(str::to_owned);
            Some(((fields.next()?, fields.next()?), fields.next()?.parse().ok()?))
        };
        Ok(Self(state::get(KEY)?.unwrap_or_default().lines().filter_map(score).collect()))
    }

    pub fn store(&self) -> Result<(), Error> {
        let line = |((group, name), score): (&(String, String), &u32)| {
            format!("{group}\t{name}\t{score}\n")
        };
        match self.0.iter().map(line).collect::<String>() {
            none if none.is_empty() => state::remove(KEY),
            text => state::set(KEY, &text),
        }
    }

    /// Only what the user asks of a tab counts. In chat, "what is a table?" asks for none.
    pub fn learn(&mut self, occasion: &Occasion) {
        let Some(kind) = &occasion.kind else { return };
        if occasion.action == "create" {
            self.favour("kind", kind);
            let is_plain = |name: &&String| name.len() < 20 && !name.contains(char::is_whitespace);
            occasion
                .language
                .iter()
                .filter(is_plain)
                .for_each(|name| self.favour("language", name));
        }
        let instruction = instruction(occasion);
        for style in STYLES.iter().filter(|style| style.for_code == (kind == "code")) {
            match style.is_wanted_by(&instruction) {
                Some(true) => {
                    self.add("style", style.name, 1);
                    self.add("style", style.opposite, -1);
                }
                Some(false) => self.add("style", style.name, -2),
                None => {}
            }
        }
    }

    /// It leaves out whatever the message itself settles.
    pub fn note(&self, occasion: &Occasion) -> Option<String> {
        let (is_code, instruction) =
            (occasion.kind.as_deref() == Some("code"), instruction(occasion));
        let is_settled = |name: &str| {
            STYLES.iter().any(|it| it.name == name && it.is_wanted_by(&instruction).is_some())
        };
        let applies = |it: &&Style| {
            it.for_code == is_code && !is_settled(it.name) && !is_settled(it.opposite)
        };
        let styles =
            STYLES.iter().filter(applies).filter(|it| self.score("style", it.name) >= HABIT);
        let mut likes: Vec<_> = styles.map(|style| style.name.to_owned()).collect();
        if is_code && occasion.language.is_none() && occasion.action == "create" {
            likes.extend(self.favourite("language").map(|name| format!("code in {name}")));
        }
        if occasion.action == "chat" {
            likes.extend(self.favourite("kind").map(|kind| format!("working on {kind} tabs")));
        }
        // An edit changes what it is asked to, and a note would invite more. The agent follows its project.
        (!likes.is_empty() && !matches!(&*occasion.action, "edit" | "agent")).then(|| {
            format!("[Unless the request says otherwise, this user prefers: {}.]", likes.join(", "))
        })
    }

    pub fn show(&self, is_on: bool) -> Reply {
        let state = match (is_on, self.0.is_empty()) {
            (false, _) => "The conductor is off; `/profile on` starts it again.",
            (_, true) => "Nothing has been learnt yet.",
            _ => {
                "What is in use goes to the model as a short note. `/profile reset` forgets it all, and `/profile off` stops it."
            }
        };
        let row = |((group, name), &score): (&(String, String), &u32)| {
            let counts =
                if group == "style" { score >= HABIT } else { self.favourite(group) == Some(name) };
            [
                format!("{group}: {name}"),
                score.to_string(),
                if counts && is_on { "yes" } else { "" }.to_owned(),
            ]
        };
        let table = (!self.0.is_empty())
            .then(|| Block::table(["learnt", "score", "in use"], self.0.iter().map(row)));
        Ok(table.into_iter().chain([Block::Markdown(state.into())]).collect())
    }

    fn score(&self, group: &str, name: &str) -> u32 {
        self.0.get(&(group.into(), name.into())).copied().unwrap_or(0)
    }

    fn add(&mut self, group: &str, name: &str, more: i32) {
        let (score, key) =
            (self.score(group, name).saturating_add_signed(more), (group.into(), name.into()));
        self.0.remove(&key);
        if score > 0 && self.0.len() < MOST_SCORES {
            self.0.insert(key, score.min(HIGHEST));
        }
    }

    /// Once one is at the top, it is the others that go down.
    fn favour(&mut self, group: &str, name: &str) {
        let rivals: Vec<_> =
            self.of(group).map(|(rival, _)| rival.clone()).filter(|it| it != name).collect();
        if self.score(group, name) == HIGHEST {
            rivals.iter().for_each(|rival| self.add(group, rival, -1));
        }
        self.add(group, name, 1);
    }

    fn of<'p>(&'p self, group: &'p str) -> impl Iterator<Item = (&'p String, u32)> {
        self.0
            .iter()
            .filter(move |((own, _), _)| own == group)
            .map(|((_, name), score)| (name, *score))
    }

    /// The one that has more than all the others together.
    fn favourite<'p>(&'p self, group: &'p str) -> Option<&'p String> {
        let all: u32 = self.of(group).map(|(_, score)| score).sum();
        self.of(group).find(|(_, score)| *score >= HABIT && score * 2 > all).map(|(name, _)| name)
    }
}

fn instruction(occasion: &Occasion) -> String {
    let line = occasion.message.lines().take(1).flat_map(str::chars);
    line.take(INSTRUCTION_CHARS).collect::<String>().to_lowercase()
}
