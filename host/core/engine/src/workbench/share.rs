//! Implements `/share`, which makes links that show one tab to anyone who has them.

use cas_api::{Code, Completed, Error, Outcome};
use cas_router::plan::Links;
use cas_store::{Read, Share, Tab, now};
use jiff::{Timestamp, tz::TimeZone};

use crate::turn::Turn;

const USUAL_SECONDS: u64 = 24 * 60 * 60;
const LONGEST_DAYS: u64 = 30;
const MOST_LINKS: usize = 1000;

pub async fn share(turn: &Turn, tab: Tab, time: &str) -> Result<Outcome, Error> {
    let expires = now() + if time.is_empty() { USUAL_SECONDS } else { seconds(time)? };
    let site = turn.session.env.site.get().cloned().ok_or_else(|| {
        Error::usage(Code::NoListener, "a link needs a backend that serves the browser")
            .hint("Start `cas web`, and then cas again.")
    })?;
    turn.services.policy.admit_share(&tab.id.0, expires)?;
    let mut secret = [0; 24];
    getrandom::fill(&mut secret).map_err(|cause| Error::failed(Code::Random, cause))?;
    let share = Share { secret: hex::encode(secret), tab: tab.id, expires };
    turn.finish(move |tx| {
        let live: Vec<_> = live_shares(tx.store)?.into_iter().map(|(number, ..)| number).collect();
        for (number, _) in tx.store.shares()?.iter().filter(|(it, _)| !live.contains(it)) {
            tx.store.remove_share(*number)?;
        }
        if live.len() >= MOST_LINKS {
            let error = Error::usage(Code::Share, format!("there are {MOST_LINKS} links already"));
            return Err(error.hint("`/share revoke all` ends them."));
        }
        let number = tx.store.add_share(&share)?;
        let text = format!(
            "{site}/share/{}\nWhoever has this link can read \"{}\", with later edits, until {}. \
             /share revoke {number} ends it.",
            share.secret,
            tab.title,
            date(expires)
        );
        Ok(Outcome::Text { text })
    })
    .await
}

pub async fn list_shares(turn: &Turn) -> Result<Outcome, Error> {
    let site = turn.session.env.site.get().cloned().unwrap_or_default();
    turn.finish(move |tx| {
        let line = |(number, share, tab): &(u64, Share, Tab)| {
            let (title, until) = (&tab.title, date(share.expires));
            format!("{number}  \"{title}\" until {until}  {site}/share/{}\n", share.secret)
        };
        let lines: String = live_shares(tx.store)?.iter().map(line).collect();
        Ok(Outcome::Text { text: if lines.is_empty() { "no tab is shared".into() } else { lines } })
    })
    .await
}

pub async fn unshare(turn: &Turn, links: Links) -> Result<Outcome, Error> {
    turn.finish(move |tx| {
        let mut meant = live_shares(tx.store)?;
        let is_shared =
            |tab: &&cas_api::TabId| meant.iter().any(|(_, share, _)| share.tab == **tab);
        let selected =
            if let Links::Of(tab) = &links { tab.as_ref().filter(is_shared) } else { None };
        let tab = selected.or(tx.session.just_closed.as_ref()).cloned();
        meant.retain(|(number, share, _)| match &links {
            Links::All => true,
            Links::Of(_) => Some(&share.tab) == tab.as_ref(),
            Links::Number(wanted) => number == wanted,
        });
        meant.iter().try_for_each(|(number, ..)| tx.store.remove_share(*number))?;
        if meant.is_empty() {
            return Err(Error::usage(Code::Share, "there is no such link")
                .hint("`/share list` shows them."));
        }
        let titles = meant.into_iter().map(|(_, _, tab)| tab.title).collect();
        Ok(Completed::RevokedLinks { titles }.into())
    })
    .await
}

/// Returns the links that still work, each with its number and its tab.
pub fn live_shares(read: &Read) -> Result<Vec<(u64, Share, Tab)>, Error> {
    let mut live = Vec::new();
    for (number, share) in read.shares()?.into_iter().filter(|(_, it)| it.expires > now()) {
        live.extend(read.tab(&share.tab)?.map(|tab| (number, share, tab)));
    }
    Ok(live)
}

fn seconds(time: &str) -> Result<u64, Error> {
    let seconds =
        cas_text::seconds(time).filter(|it| (1..=LONGEST_DAYS * 24 * 60 * 60).contains(it));
    let why = format!("`{time}` is not a time such as 30m, 12h or 7d, up to {LONGEST_DAYS}d");
    seconds.ok_or_else(|| Error::usage(Code::Share, why).hint("/share is about the selected tab."))
}

fn date(seconds: u64) -> String {
    let time = Timestamp::from_second(seconds as i64).unwrap_or_default();
    time.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M %Z").to_string()
}
