use async_trait::async_trait;
use cas_api::{Error, Kind};
use cas_ports::{Intents, Outline, Proposal, Target};

use crate::{Plugin, bindings::exports::cas::intent::intent, state::Scope};

/// The most tab names taken from each list of a proposal. Each is compared with every title.
const MOST_NAMES: usize = 100;

#[async_trait]
impl Intents for Plugin {
    fn plugin(&self) -> &str {
        self.name()
    }

    async fn prepare(&self) -> Result<(), Error> {
        self.load().await
    }

    async fn propose(&self, message: &str) -> Result<Vec<Proposal>, Error> {
        let message = message.to_owned();
        let proposals = invoke!(self, Scope::default(), intent.call_propose(&message)).await?;
        Ok(proposals.into_iter().map(proposal).collect())
    }

    async fn name_tab(&self, kind: Kind, request: &str) -> Result<Option<Outline>, Error> {
        let request = request.to_owned();
        let named = invoke!(self, Scope::default(), intent.call_name_tab(kind.name(), &request));
        Ok(named.await?.and_then(outline))
    }
}

fn proposal(guest: intent::Proposal) -> Proposal {
    let intent::Target { required, hints, kind } = guest.target;
    let kind = kind.and_then(|kind| kind.parse().ok());
    let all = |wanted: &'static str| {
        guest.extras.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value)
    };
    let flag = |wanted| all(wanted).any(|value| value == "true");
    let few = |names: Vec<String>| names.into_iter().take(MOST_NAMES).collect();
    Proposal {
        action: guest.action,
        target: Target { required: few(required), hints: few(hints), kind },
        outline: guest.outline.and_then(outline),
        others: all("tab").take(MOST_NAMES).map(|words| other(words)).collect(),
        sources: all("source").take(MOST_NAMES).cloned().collect(),
        tentative: guest.tentative,
        all: flag("all"),
        arguments: all("arguments").next().cloned(),
        input: all("input").next().cloned(),
        network: flag("network"),
        about_selected: flag("about-selected"),
    }
}

fn other(words: &str) -> Target {
    let mut target = Target::default();
    for word in words.split_whitespace().take(MOST_NAMES) {
        match word.split_at_checked(1) {
            Some((":", kind)) => target.kind = kind.parse().ok(),
            Some(("?", hint)) => target.hints.push(hint.to_owned()),
            _ => target.required.push(word.to_owned()),
        }
    }
    target
}

fn outline(guest: intent::Outline) -> Option<Outline> {
    Some(Outline { kind: guest.kind.parse().ok()?, title: guest.title, language: guest.language })
}
