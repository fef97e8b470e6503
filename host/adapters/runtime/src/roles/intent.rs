use async_trait::async_trait;
use cas_api::{Error, Kind};
use cas_ports::{Intents, Outline, Proposal, Target};

use crate::{
    Plugin, bindings::exports::cas::intent::intent, older::intent_0_1, plugin::Work, state::Scope,
};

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
        let called =
            self.call(Scope::default(), None, move |store, instance, pre| -> Work<'_, _> {
                Box::pin(async move {
                    match intent::GuestIndices::new(pre) {
                        Ok(it) => {
                            it.load(&mut *store, &instance)?.call_propose(store, &message).await
                        }
                        Err(_) => intent_0_1::propose(store, instance, pre, &message).await,
                    }
                })
            });
        Ok(called.await?.into_iter().map(proposal).collect())
    }

    async fn name_tab(&self, kind: Kind, request: &str) -> Result<Option<Outline>, Error> {
        let (kind, request) = (kind.name(), request.to_owned());
        let named = self.call(Scope::default(), None, move |store, instance, pre| -> Work<'_, _> {
            Box::pin(async move {
                match intent::GuestIndices::new(pre) {
                    Ok(it) => {
                        it.load(&mut *store, &instance)?.call_name_tab(store, kind, &request).await
                    }
                    Err(_) => intent_0_1::name_tab(store, instance, pre, kind, &request).await,
                }
            })
        });
        Ok(named.await?.and_then(outline))
    }
}

fn proposal(guest: intent::Proposal) -> Proposal {
    let intent::RunOptions { arguments, input, network } = guest.run;
    Proposal {
        action: guest.action,
        target: target(guest.target),
        outline: guest.outline.and_then(outline),
        others: few(guest.others).into_iter().map(target).collect(),
        sources: few(guest.sources),
        tentative: guest.tentative,
        all: guest.all,
        arguments,
        input,
        network,
        about_selected: guest.about_selected,
    }
}

fn target(intent::Target { required, hints, kind }: intent::Target) -> Target {
    let kind = kind.and_then(|kind| kind.parse().ok());
    Target { required: few(required), hints: few(hints), kind }
}

fn few<T>(mut all: Vec<T>) -> Vec<T> {
    all.truncate(MOST_NAMES);
    all
}

fn outline(guest: intent::Outline) -> Option<Outline> {
    Some(Outline { kind: guest.kind.parse().ok()?, title: guest.title, language: guest.language })
}
