//! The words that the rules know.

/// Words with a space between them.
pub trait List {
    fn has(&self, word: &str) -> bool;
}

impl List for &str {
    fn has(&self, word: &str) -> bool {
        self.as_bytes().split(|&byte| byte == b' ').any(|entry| entry == word.as_bytes())
    }
}

/// A long list, with a bit for the hash of each word, so that most others are turned away at once.
#[derive(Clone, Copy)]
pub struct Words(&'static str, [u64; 16]);

const fn hash(bytes: &[u8], start: usize, end: usize) -> usize {
    let (mut hash, mut at) = (0usize, start);
    while at < end {
        hash = (hash * 31 + bytes[at] as usize) % 1021;
        at += 1;
    }
    hash
}

pub const fn words(text: &'static str) -> Words {
    let (bytes, mut bits, mut start, mut at) = (text.as_bytes(), [0; 16], 0, 0);
    while at <= bytes.len() {
        if at == bytes.len() || bytes[at] == b' ' {
            let hash = hash(bytes, start, at);
            bits[hash / 64] |= 1 << (hash % 64);
            start = at + 1;
        }
        at += 1;
    }
    Words(text, bits)
}

impl List for &Words {
    fn has(&self, word: &str) -> bool {
        let hash = hash(word.as_bytes(), 0, word.len());
        self.1[hash / 64] >> (hash % 64) & 1 == 1 && self.0.has(word)
    }
}

pub const DEFINITE: &Words = &words("the my our your this that these those");
pub const ARTICLES: &Words = &words("a an some another one two three four five ten");
pub const PRONOUNS: &Words = &words("it this that them");
pub const TAB_NOUNS: &Words = &words("tab tabs workspace workspaces");
pub const COURTESY: &Words = &words(
    "please pls plz thanks thank you thx ty cheers ok okay k great good nice perfect cool now then \
     yes yeah yep alright right fine looks sure awesome all done much so very oops whoops ugh hmm \
     oh lol dude bro man mate hello morning sorry lovely excellent next thing",
);

/// They say nothing that a title needs.
pub const ADJECTIVES: &Words = &words(
    "new short small simple quick brief little basic tiny nice good detailed long fast clean clear \
     friendly polite formal concise warm funny professional",
);

/// Words that end a noun phrase.
pub const BOUNDARIES: &Words = &words(
    "that which who to for about on in of with from using so where when and or as by at into onto \
     because if after before called named titled is are was has should explaining describing \
     showing printing announcing asking comparing covering summarizing summarising outlining \
     listing thanking regarding based like telling saying inviting requesting declining \
     apologizing apologising pls please plz off up out more less sound look have looks seems anymore too",
);

/// With one of these of its own, a clause is a statement, and its first word was a noun.
pub const FINITE: &Words = &words(
    "is isn't are aren't was wasn't were has hasn't have had does doesn't did didn't won't will \
     can can't means seems looks sounds feels works worked fails failed takes took keeps sucks \
     vs vs. versus would could",
);
/// After these the message describes something, and that may have a verb of its own.
pub const SUBORDINATE: &Words = &words(
    "that which who so because since when if whether where saying about sure why how what until \
     unless explaining says",
);

const CODE: &Words = &words(
    "script program programme function snippet code class module app application cli server bot \
     parser regex query algorithm implementation one-liner method utility dockerfile makefile \
     scraper crawler api webpage test game calculator component endpoint decorator hook tool \
     converter generator extension plugin site website clone sketch workflow pipeline timer service solver package struct cronjob shader oneliner func macro library wrapper middleware",
);
const LIST: &Words =
    &words("list checklist check-list todo to-do todos to-dos todolist wishlist shortlist");
const DOCUMENT: &Words = &words(
    "document doc essay letter proposal report article post email e-mail memo plan guide readme \
     resume résumé cv story poem note notes minutes agenda postmortem post-mortem spec \
     specification tutorial speech contract policy outline itinerary recipe manual paper \
     announcement newsletter changelog bio biography pitch roadmap faq invitation haiku template \
     syllabus release toast statement agreement brief one-pager writeup write-up whitepaper \
     handbook charter pager offer invoice lesson runbook prd rfc documentation eulogy abstract study",
);
/// Asking to be given one of these is chat, but writing one makes a document.
pub const ACCOUNTS: &Words =
    &words("summary explanation overview description analysis review comparison");
/// They make a "script", a "program" or an "application" something to read.
pub const NOT_SOFTWARE: &Words = &words(
    "movie film video youtube podcast sales workout training exercise event job grant visa call",
);
/// What a tab's text is made of.
pub const PARTS: &Words = &words(
    "section intro introduction conclusion heading header title ending paragraph sentence line item \
     task entry bullet point table comment docstring loop variable import timeline budget summary \
     wording tone typo print log argument flag headline date deadline name grammar spelling bug error output step word function method class",
);

/// Whether the noun, or its singular, is listed.
pub fn counts(list: &Words, noun: &str) -> bool {
    list.has(noun) || noun.strip_suffix('s').is_some_and(|one| list.has(one))
}

/// The kind of tab that a noun names.
pub fn kind_of(noun: &str) -> Option<&'static str> {
    let kinds = [("code", CODE), ("list", LIST), ("document", DOCUMENT)];
    kinds.into_iter().find_map(|(kind, nouns)| counts(nouns, noun).then_some(kind))
}

/// The kind of tab that a noun stands for whatever the tab's title is: "the script".
pub fn generic_kind(noun: &str) -> Option<&'static str> {
    match noun {
        "script" | "code" | "program" | "snippet" => Some("code"),
        "list" | "checklist" => Some("list"),
        "document" | "doc" => Some("document"),
        _ => None,
    }
}
