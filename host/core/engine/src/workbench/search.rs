//! Lists the sessions, and searches their chats and tabs.

use std::cmp::Reverse;

use cas_api::{Code, Error, Hit, Place, Role, SessionInfo};
use cas_store as store;
use cas_store::Read;
use cas_tabs::query;
use regex::{Regex, RegexBuilder};

const MOST_HITS: usize = 200;
const MOST_HITS_IN_A_TAB: usize = 5;
const MOST_QUERY_BYTES: usize = 1000;
const TITLE_CHARS: usize = 60;
const TITLE_EXCHANGES: u64 = 5;
/// An excerpt starts this many bytes before the first search word.
const BYTES_BEFORE_MATCH: usize = 30;
const EXCERPT_BYTES: usize = 160;

/// Lists all sessions, oldest first.
pub fn sessions(read: &Read) -> Result<Vec<SessionInfo>, Error> {
    let mut sessions = Vec::new();
    for session in read.sessions()? {
        let tabs = query::open_labels(read, &session)?.into_iter().map(|tab| tab.title).collect();
        let title = title(read, &session)?;
        let store::Session { id, directory, updated, .. } = session;
        sessions.push(SessionInfo { id, title, directory: directory.into(), updated, tabs });
    }
    Ok(sessions)
}

fn title(read: &Read, session: &store::Session) -> Result<String, Error> {
    let mut own = session.title.clone();
    // A slash command says little of what a session is about.
    for number in 1..=TITLE_EXCHANGES {
        let Some(exchange) = read.exchange(&session.id, number)?.filter(|_| own.is_none()) else {
            break;
        };
        let first = exchange.messages.first().and_then(|it| it.text.trim().lines().next());
        let first = first.filter(|it| !it.starts_with('/'));
        own = first.map(|it| it.chars().take(TITLE_CHARS).collect());
    }
    if own.is_none() {
        own = read.labels(&session.id)?.into_iter().next().map(|tab| tab.title);
    }
    Ok(own.unwrap_or("(empty)".into()))
}

pub fn search_text(read: &Read, words: &str) -> Result<String, Error> {
    let line = |hit: &Hit| format!("{} · {}: {}\n", hit.session_title, hit.place, hit.excerpt);
    let lines: String = search(read, words)?.iter().map(line).collect();
    Ok(if lines.is_empty() { format!("nothing has \"{words}\"") } else { lines })
}

pub fn search(read: &Read, words: &str) -> Result<Vec<Hit>, Error> {
    let unfit = || {
        Error::usage(Code::Search, format!("a search is 1 to {MOST_QUERY_BYTES} bytes of words"))
    };
    let literal =
        |word| RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build().ok();
    let words = Some(words).filter(|it| it.len() <= MOST_QUERY_BYTES && !it.trim().is_empty());
    let words: Vec<_> =
        words.and_then(|it| it.split_whitespace().map(literal).collect()).ok_or_else(unfit)?;
    let (mut sessions, mut hits) = (read.sessions()?, Vec::new());
    sessions.sort_by_key(|session| Reverse(session.updated));
    for session in sessions {
        let found = search_session(read, &session, &words)?;
        let session_title = if found.is_empty() { continue } else { title(read, &session)? };
        hits.extend(found.into_iter().map(|(place, excerpt, time)| Hit {
            session: session.id.clone(),
            session_title: session_title.clone(),
            place,
            excerpt,
            time,
        }));
        if hits.len() >= MOST_HITS {
            break;
        }
    }
    hits.truncate(MOST_HITS);
    Ok(hits)
}

fn search_session(
    read: &Read,
    session: &store::Session,
    words: &[Regex],
) -> Result<Vec<(Place, String, u64)>, Error> {
    let mut found = Vec::new();
    for tab in read.tabs(&session.id)?.into_iter().rev() {
        let text = read.content(&tab.id, tab.version)?;
        let lines =
            text.lines().zip(1..).filter_map(|(text, line)| Some((line, excerpt(text, words)?)));
        let mut lines: Vec<_> = lines.take(MOST_HITS_IN_A_TAB).collect();
        let in_title = excerpt(&tab.title, words).filter(|_| lines.is_empty());
        lines.extend(in_title.map(|title| (1, title)));
        let time =
            if lines.is_empty() { continue } else { read.version(&tab.id, tab.version)?.time };
        let store::Tab { id, title, open, .. } = tab;
        let place = |line| Place::Tab { tab: id.clone(), title: title.clone(), open, line };
        found.extend(lines.into_iter().map(|(line, excerpt)| (place(line), excerpt, time)));
    }
    for message in read.waiting(&session.id)?.into_iter().rev() {
        let place = Place::Chat { request: message.request };
        found
            .extend(excerpt(&message.text, words).map(|excerpt| (place, excerpt, session.updated)));
    }
    read.each_exchange(&session.id, |exchange| {
        let mut said = exchange.messages.iter().filter(|message| {
            matches!(message.role, Role::User | Role::Assistant | Role::Output | Role::Command)
        });
        let first = said.find_map(|message| excerpt(&message.text, words));
        let place = Place::Chat { request: exchange.request };
        found.extend(first.map(|excerpt| (place, excerpt, exchange.time)));
        found.len() < MOST_HITS
    })?;
    Ok(found)
}

/// Returns the text around the first search word, if `text` contains all of the `words`.
fn excerpt(text: &str, words: &[Regex]) -> Option<String> {
    let at = words[0].find(text).filter(|_| words[1..].iter().all(|word| word.is_match(text)))?;
    let start = text.floor_char_boundary(at.start().saturating_sub(BYTES_BEFORE_MATCH));
    let part = &text[start..text.floor_char_boundary(start + EXCERPT_BYTES)];
    Some(part.trim_start_matches('\u{feff}').split_whitespace().collect::<Vec<_>>().join(" "))
}
