use async_trait::async_trait;
use cas_api::{Error, Kind};
use cas_ports::{Intents, Outline, Proposal, Target};

use crate::{Plugin, bindings::exports::cas::intent::intent, state::Scope};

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
    let flag =
        |wanted: &str| guest.extras.iter().any(|(name, value)| name == wanted && value == "true");
    Proposal {
        action: guest.action,
        target: Target { required, hints, kind: kind.and_then(|kind| kind.parse().ok()) },
        outline: guest.outline.and_then(outline),
        tentative: guest.tentative,
        network: flag("network"),
        about_selected: flag("about-selected"),
    }
}

fn outline(guest: intent::Outline) -> Option<Outline> {
    Some(Outline { kind: guest.kind.parse().ok()?, title: guest.title, language: guest.language })
}
