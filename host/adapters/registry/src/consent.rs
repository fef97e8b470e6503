//! Asks the user to grant rights, and warns of dangerous combinations.

use cas_api::{Code, Error};
use cas_signing::{Right, Rights};

pub const QUESTION: &str = "Allow this?";

/// The user who runs an install or an update.
pub trait ConsentPrompt: Sync {
    fn tell(&self, text: &str);

    /// Asks for a yes or no. Returns `None` if there is nobody to ask.
    fn confirm(&self, question: &str) -> Option<bool>;

    /// Asks for a right that needs a yes of its own.
    fn confirm_apart(&self, question: &str) -> Option<bool> {
        self.confirm(question)
    }
}

/// Returns a line for each of `rights`, and a warning for each dangerous pair in `all` that has one of them.
pub fn describe(rights: &Rights, all: &Rights) -> Vec<String> {
    let is_online = all.iter().any(Right::reaches_the_network);
    let lines = rights.iter().map(|right| match right {
        Right::Command(name) if is_online => format!("  - answer /{name}"),
        _ => format!("  - {}", right.words()),
    });
    lines.chain(warnings(rights, all)).collect()
}

pub fn warnings(new: &Rights, all: &Rights) -> Vec<String> {
    // A provider's address is a way out for all else that the plugin sees.
    let outlet = |right: &Right| match right {
        Right::Http(origin) => Some(origin.clone()),
        Right::HttpAsk => Some("the sites that you agree to".into()),
        Right::Provider(provider) if all.allows(&Right::Endpoint) => {
            Some(format!("its provider \"{}\"", provider.split('@').next()?))
        }
        Right::Channel(channel) if all.allows(&Right::Endpoint) => {
            Some(format!("its channel \"{}\"", channel.split('@').next()?))
        }
        _ => None,
    };
    let new_origin = new.iter().any(|it| outlet(it).is_some() || *it == Right::Endpoint);
    let origins = all.iter().filter_map(outlet).collect::<Vec<_>>().join(", ");
    let has_http = all.iter().any(|it| matches!(it, Right::Http(_) | Right::HttpAsk));
    let danger = |right: &Right| {
        right.warning(&origins, has_http).map(|it| format!("Warning: it can {it}."))
    };
    let paired =
        all.iter().filter(|right| !origins.is_empty() && (new_origin || new.allows(right)));
    let mut lines: Vec<_> = paired.filter_map(danger).collect();
    lines.dedup();
    lines
}

pub fn explicit_hints(name: &str, rights: &Rights) -> Vec<String> {
    let hint = |right: &Right| {
        let text = right.to_string();
        let short = text.split('@').next().unwrap_or(&text);
        let words = right.words();
        format!("It also wants to {words}. `cas plugin grant {name} {short}` allows that.")
    };
    rights.iter().filter(|right| right.is_explicit()).map(hint).collect()
}

pub struct Consent<'a> {
    pub name: &'a str,
    /// All the rights that the plugin would then have.
    pub all: &'a Rights,
    /// Whether `--yes` was given. It does not cover secrets and variables, which are asked one by one.
    pub yes: bool,
    /// The rights that a policy grants without asking.
    pub advance: Option<&'a Rights>,
}

impl Consent<'_> {
    /// Asks for `more`, and returns the part of it that the user grants.
    pub fn obtain(&self, more: &Rights, person: &dyn ConsentPrompt) -> Result<Rights, Error> {
        let Self { name, all, yes, advance } = *self;
        let settled = advance.map(|advance| more.within(advance)).unwrap_or_default();
        if !settled.is_empty() {
            let lines = describe(&settled, all).join("\n");
            person.tell(&format!("The policy lets {name}:\n{lines}"));
        }
        let more = more.beyond(&settled);
        let mut granted: Rights =
            more.iter().filter(|right| !right.is_explicit()).cloned().collect();
        if !granted.is_empty() {
            let is_known =
                |right: &Right| !more.allows(right) && !matches!(right, Right::Command(_));
            let also = if all.iter().any(is_known) { "also " } else { "" };
            person.tell(&format!("{name} {also}asks to:\n{}", describe(&granted, all).join("\n")));
            let why = format!("{name} was not approved; nothing changed");
            let refusal = Error::refused(Code::NotApproved, why);
            match if yes { Some(true) } else { person.confirm(QUESTION) } {
                Some(true) => {}
                _ if advance.is_some() => {
                    person.tell("It has only what the policy gives it.");
                    granted = Rights::default();
                }
                Some(false) => return Err(refusal),
                None => return Err(refusal.hint("--yes grants these rights.")),
            }
        }
        for right in more.iter().filter(|right| right.is_explicit()) {
            let question = format!("It also wants to {}. Allow that too?", right.words());
            if !yes && person.confirm_apart(&question) == Some(true) {
                granted.insert(right.clone());
            } else {
                person.tell(&explicit_hints(name, &Rights::from_iter([right.clone()])).concat());
            }
        }
        Ok(granted)
    }
}
