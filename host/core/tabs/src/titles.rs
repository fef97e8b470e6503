//! Measures how well the words of a message match a tab's title.

use cas_store::Label;

/// The word lengths from which typos ("slips") are forgiven. In a shorter word, one wrong letter
/// makes another word, so only a swap of two letters is forgiven.
const SHORTEST_WITH_ONE_SLIP: usize = 6;
const SHORTEST_WITH_TWO_SLIPS: usize = 11;
const SHORTEST_WITH_A_SWAP: usize = 4;
/// The length from which one typo is forgiven in a script without spaces, such as Chinese.
const SHORTEST_UNSPACED_WITH_A_SLIP: usize = 5;
const LONGEST_NAME_BYTES: usize = 1000;

pub struct Title {
    words: Vec<String>,
    /// The words with nothing between them.
    joined: String,
    language: Option<String>,
}

/// Where a name matches a title, and with how many typos.
#[derive(Clone, Copy, Default)]
pub struct Fit {
    pub slips: usize,
    /// The match's byte offset in the title's joined words, or `None` if it matched the language.
    pub at: Option<usize>,
    pub bytes: usize,
}

impl Title {
    pub fn of(tab: &Label) -> Self {
        let words = words(&tab.title);
        let language = tab.language.as_ref().map(|it| it.to_lowercase());
        Self { joined: words.concat(), words, language }
    }

    pub fn bytes(&self) -> usize {
        self.joined.len()
    }

    /// Matches a name whose words must all fit. Of alternatives separated by `|`, the best counts.
    pub fn fit(&self, name: &str) -> Option<Fit> {
        let one = |name: &str| {
            let words = words(name);
            let mut fits = words.iter().map(|word| self.fit_word(word));
            let first = fits.next()?;
            let apart = fits.fold(first, |all, next| {
                let (all, next) = all.zip(next)?;
                let is_out_of_order = next.at.is_some() && next.at < all.at;
                let slips = all.slips + next.slips + usize::from(is_out_of_order);
                Some(Fit { slips, bytes: all.bytes + next.bytes, ..all })
            });
            apart.or_else(|| self.fit_word(&words.concat()))
        };
        let names = name.split('|').filter(|name| name.len() <= LONGEST_NAME_BYTES);
        names.filter_map(one).min_by_key(|fit| (fit.slips, fit.at.is_none()))
    }

    /// Whether the title starts with `name`, whatever stands between the words.
    pub fn starts_with(&self, name: &str) -> bool {
        let name = words(name).concat();
        !name.is_empty() && self.joined.starts_with(&name)
    }

    pub fn is(&self, name: &str) -> bool {
        words(name).concat() == self.joined
    }

    /// Whether the whole title occurs in `text`, which comes from [`words`]. A one-word title in a
    /// script with spaces never counts, since it could occur by chance.
    pub fn stands_in(&self, text: &[String]) -> bool {
        match &self.words[..] {
            [] => false,
            [only] => is_unspaced(only) && text.iter().any(|run| run.contains(only.as_str())),
            _ if is_unspaced(&self.joined) => text.concat().contains(&self.joined),
            all => text.windows(all.len()).any(|window| window == all),
        }
    }

    fn fit_word(&self, word: &str) -> Option<Fit> {
        if is_unspaced(word) {
            let inside =
                self.joined.find(word).filter(|_| word.chars().count() > 1 || word == self.joined);
            let is_long = word.chars().count() >= SHORTEST_UNSPACED_WITH_A_SLIP;
            let slipped = || is_long && strsim::osa_distance(word, &self.joined) == 1;
            let (slips, at) = inside.map(|at| (0, at)).or_else(|| slipped().then_some((1, 0)))?;
            return Some(Fit { slips, at: Some(at), bytes: word.len() });
        }
        // "todo" fits "To Do", and "todolist" fits "Todo List".
        let (mut best, mut at) = (None::<Fit>, 0);
        for (first, own) in self.words.iter().enumerate() {
            let mut bytes = 0;
            for next in &self.words[first..] {
                bytes += next.len();
                if bytes > word.len() + 2 {
                    break;
                }
                let slips = slips(&self.joined[at..at + bytes], word);
                let better = slips.filter(|&slips| best.is_none_or(|best| slips < best.slips));
                best = better.map(|slips| Fit { slips, at: Some(at), bytes }).or(best);
            }
            at += own.len();
        }
        best.or((self.language.as_deref() == Some(word)).then(Fit::default))
    }
}

/// Whether `letters` has every letter of the title. This is a quick test before `stands_in`.
pub fn could_spell(letters: &str, title: &str) -> bool {
    let own = title.chars().filter(|c| c.is_alphanumeric());
    own.flat_map(char::to_lowercase).all(|c| letters.contains(c))
}

/// Counts the typos that turn `known` into `typed`. Returns `None` if it may be another word.
fn slips(known: &str, typed: &str) -> Option<usize> {
    if known == typed {
        return Some(0);
    }
    // "report2" is no misspelling of "report1".
    let has_digit = known.bytes().chain(typed.bytes()).any(|byte| byte.is_ascii_digit());
    let starts_alike = known.chars().next() == typed.chars().next();
    if has_digit || known.len().abs_diff(typed.len()) > 2 || !starts_alike {
        return None;
    }
    let distance = strsim::osa_distance(known, typed);
    let forgiven = match known.chars().count().min(typed.chars().count() + 1) {
        SHORTEST_WITH_TWO_SLIPS.. => 2,
        SHORTEST_WITH_ONE_SLIP.. => 1,
        SHORTEST_WITH_A_SWAP.. => usize::from(strsim::levenshtein(known, typed) == 2),
        _ => 0,
    };
    (distance <= forgiven).then_some(distance)
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

fn is_unspaced(word: &str) -> bool {
    word.contains(is_ideograph)
}

/// Splits a text into lower-case words. A run of a script without spaces is one word.
pub fn words(text: &str) -> Vec<String> {
    let (mut words, mut last) = (Vec::<String>::new(), None);
    for c in text.chars().filter(|c| !matches!(c, '\'' | '’')) {
        let script = c.is_alphanumeric().then(|| is_ideograph(c));
        match words.last_mut() {
            _ if script.is_none() => {}
            Some(word) if script == last => word.extend(c.to_lowercase()),
            _ => words.push(c.to_lowercase().collect()),
        }
        last = script;
    }
    words
}
