//! The words that the rules know. Each list is separated by white space.

pub fn among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

pub const DEFINITE: &str = "the my our your this that these those";
pub const PRONOUNS: &str = "it this that them";
pub const COURTESY: &str = "please pls thanks thank you thx ok okay great good nice perfect cool \
    now then yes yeah yep alright right fine looks sure awesome all done";

/// They say nothing that a title needs.
pub const ADJECTIVES: &str = "new short small simple quick brief little basic tiny nice good \
    detailed long fast clean clear friendly polite formal concise warm funny professional";

/// Words that end a noun phrase.
pub const BOUNDARIES: &str = "that which who to for about on in of with from using so where when \
    and or as by at into because if after before called named titled is are was has should \
    explaining describing showing printing announcing asking comparing covering summarizing \
    summarising outlining listing thanking regarding based like";

const CODE: &str = "script program programme function snippet code class module app application \
    cli server bot parser regex query algorithm implementation one-liner method utility \
    dockerfile makefile scraper crawler api webpage test game calculator";
const LIST: &str = "list checklist todo to-do todos to-dos todolist wishlist shortlist";
const DOCUMENT: &str = "document doc essay letter proposal report article post email e-mail memo \
    plan guide readme resume résumé cv story poem note notes minutes agenda postmortem \
    post-mortem spec specification tutorial speech contract policy outline itinerary recipe \
    manual paper announcement newsletter changelog bio biography pitch roadmap faq invitation \
    haiku template syllabus";
/// Asking to be given one of these is chat, but writing one makes a document.
pub const ACCOUNTS: &str = "summary explanation overview description analysis review comparison";
/// They make a "script", a "program" or an "application" something to read.
pub const NOT_SOFTWARE: &str = "movie film video podcast sales workout training exercise event job \
    grant visa";

/// The kind of tab that a noun names.
pub fn kind_of(noun: &str) -> Option<&'static str> {
    [("code", CODE), ("list", LIST), ("document", DOCUMENT)].into_iter().find_map(
        |(kind, nouns)| {
            (among(noun, nouns) || among(noun.strip_suffix('s')?, nouns)).then_some(kind)
        },
    )
}

/// The kind of tab that a noun stands for whatever the tab's title is: "the script".
pub fn generic_kind(noun: &str) -> Option<&'static str> {
    kind_of(noun).filter(|_| among(noun, "script code program snippet list document doc"))
}

/// A language's fence tag and its spelling in a title.
pub fn language(word: &str) -> Option<(&'static str, &'static str)> {
    Some(match word {
        "python" | "python3" => ("python", "Python"),
        "bash" => ("bash", "Bash"),
        "shell" => ("bash", "Shell"),
        "javascript" | "js" => ("javascript", "JavaScript"),
        "node" | "nodejs" | "node.js" => ("javascript", "Node"),
        "typescript" => ("typescript", "TypeScript"),
        "ruby" => ("ruby", "Ruby"),
        "go" | "golang" => ("go", "Go"),
        "powershell" | "pwsh" => ("powershell", "PowerShell"),
        "rust" => ("rust", "Rust"),
        "java" => ("java", "Java"),
        "kotlin" => ("kotlin", "Kotlin"),
        "c" => ("c", "C"),
        "c++" => ("cpp", "C++"),
        "c#" => ("csharp", "C#"),
        "php" => ("php", "PHP"),
        "perl" => ("perl", "Perl"),
        "lua" => ("lua", "Lua"),
        "sql" => ("sql", "SQL"),
        "html" => ("html", "HTML"),
        "css" => ("css", "CSS"),
        _ => return None,
    })
}
