//! Changes the provider: for `/provider` and `/effort`, in an outage, and at a first start.

use std::{sync::Arc, time::Duration};

use cas_api::{Code, Completed, Error, Kind, Outcome, Topic};
use cas_ports::{EFFORTS, ModelSource, Provider, ProviderListing, Services, parse_effort};
use cas_session::blocking::blocking;
use cas_store::ProviderChoice;
use futures_util::future::join_all;
use serde_json::json;

use crate::{
    hooks::{
        event::{About, Event},
        watch::watch,
    },
    model::choice::{announce_model, model_for},
    turn::Turn,
};

/// How long a server on this machine gets to list its models.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// The provider that a piece of work is talking to, and those that it has given up on.
pub struct InUse {
    pub source: ModelSource,
    pub provider: Arc<dyn Provider>,
    failed: Vec<String>,
}

impl InUse {
    /// Starts with the session's provider.
    pub fn of(turn: &Turn) -> Result<Self, Error> {
        let source = turn.model_source();
        Ok(Self { provider: source.provider.clone()?, source, failed: Vec::new() })
    }

    /// Changes to another provider if `error` is an outage and there is one, and returns its model.
    /// Otherwise it returns the error.
    pub async fn fail_over(
        &mut self,
        turn: &Turn,
        kind: Option<Kind>,
        error: Error,
    ) -> Result<String, Error> {
        let (providers, profile) = (&turn.services.providers, self.provider.profile().clone());
        let is_outage = matches!(
            error.code,
            Code::Unreachable | Code::Timeout | Code::PluginBusy | Code::PluginCut
        );
        if !is_outage {
            return Err(error);
        }
        self.failed.push(profile.name.to_lowercase());
        let name = match profile.fallback.filter(|it| !self.failed.contains(&it.to_lowercase())) {
            Some(name) => {
                turn.notice(format!("{}\nGoing on with the fallback, {name}.", error.message));
                name
            }
            None if error.code == Code::Unreachable
                && self.failed.len() == 1
                && is_first_start(turn) =>
            {
                choose_first(turn, profile.name, error.clone()).await?
            }
            None => return Err(error),
        };
        let unusable =
            |cause: Error| error.clone().hint(format!("{name} cannot be used either: {cause}"));
        let source = providers.get(Some(&name), None).map_err(unusable)?;
        (self.provider, self.source) = (source.provider.clone().map_err(unusable)?, source);
        model_for(turn, &self.source, kind).await
    }
}

fn is_first_start(turn: &Turn) -> bool {
    let choice = cas_session::provider::choice(&turn.session, &turn.services);
    turn.services.providers.is_unchosen() && choice.is_ok_and(|it| it.name.is_none())
}

async fn listing(services: &Services) -> Result<Vec<ProviderListing>, Error> {
    let providers = services.providers.clone();
    blocking(move || Ok(providers.list())).await
}

/// Returns the local servers that have a model, and then the services for which the user has a key.
/// Nothing is sent to a service.
async fn find_providers(services: &Services, except: &str) -> Result<Vec<ProviderListing>, Error> {
    let answers = async |name: &str| {
        let provider = services.providers.get(Some(name), None).ok()?.provider.ok()?;
        provider.prepare().await.ok()?;
        tokio::time::timeout(PROBE_TIMEOUT, provider.models()).await.ok()?.ok()?.pop()
    };
    let candidates =
        listing(services).await?.into_iter().filter(|it| it.is_set_up && it.name != except);
    let probes = candidates
        .map(async |it| (!it.is_local || answers(&it.name).await.is_some()).then_some(it));
    let mut found = Vec::from_iter(join_all(probes).await.into_iter().flatten());
    found.sort_by_key(|it| !it.is_local);
    Ok(found)
}

/// Lets a user who has never chosen a provider choose among those that were found. With nobody to ask,
/// only a server on this machine is used, since a key alone is no consent to send anything away.
async fn choose_first(turn: &Turn, unreachable: String, error: Error) -> Result<String, Error> {
    let found = turn.until_cancelled(find_providers(&turn.services, &unreachable)).await?;
    let Some(first) = found.first() else {
        return Err(error.hint("For another server or a hosted service, see `cas --providers`."));
    };
    if !turn.prompt.attended && first.is_local {
        turn.notice(format!("{unreachable} does not answer, so this goes to {}.", first.name));
        return Ok(first.name.clone());
    }
    let names = Vec::from_iter(found.iter().map(|it| it.name.clone()));
    let hint = format!("Found: {}. To use one, add `--provider {}`.", names.join(", "), first.name);
    let options = found.iter().map(|it| {
        format!(
            "{} ({})",
            it.name,
            if it.is_local { "runs on this machine" } else { "you have its key" }
        )
    });
    let choice =
        turn.ask_user(Topic::WhichProvider { unreachable }, options.collect(), Some(0)).await?;
    let name = names[choice.ok_or(error.hint(hint))?].clone();
    let (providers, chosen) = (turn.services.providers.clone(), name.clone());
    blocking(move || providers.choose(&chosen)).await?;
    turn.notice(format!("Using {name}. /provider changes it."));
    Ok(name)
}

/// Implements `/provider`.
pub async fn provider_command(turn: &Turn, name: Option<String>) -> Result<Outcome, Error> {
    let choice = cas_session::provider::choice(&turn.session, &turn.services)?;
    if name.is_some() {
        // An effort that suits one service may be an error at another.
        return adopt(turn, ProviderChoice { name, effort: None, ..choice }).await;
    }
    let current = turn.model_source().provider.map(|it| it.profile().name.clone()).ok();
    let (ready, others): (Vec<_>, Vec<_>) =
        listing(&turn.services).await?.into_iter().partition(|it| it.is_set_up);
    let line = |it: &ProviderListing| {
        let model = turn
            .services
            .providers
            .get(Some(&it.name), None)
            .ok()
            .and_then(|it| it.models.model(None));
        let mark = if current.as_ref() == Some(&it.name) { "*" } else { " " };
        format!("{mark} {:<18} {}", it.name, model.unwrap_or_default()).trim_end().to_owned() + "\n"
    };
    let others = Vec::from_iter(others.into_iter().map(|it| it.name)).join(", ");
    let text = format!("{}not set up: {others}\n", String::from_iter(ready.iter().map(line)));
    turn.answer(Outcome::Text { text }).await
}

/// Implements `/effort`.
pub async fn effort_command(turn: &Turn, level: Option<String>) -> Result<Outcome, Error> {
    let Some(level) = level else {
        let effort = turn.model_source().provider?.profile().effort.clone();
        let effort = effort.unwrap_or("the service's default".into());
        let text =
            format!("The effort is {effort}. /effort takes {} or default.", EFFORTS.join(", "));
        return turn.answer(Outcome::Text { text }).await;
    };
    let effort = (!level.eq_ignore_ascii_case("default")).then(|| parse_effort(&level)).transpose();
    let effort = effort.map_err(|why| Error::usage(Code::Command, why))?;
    let choice = cas_session::provider::choice(&turn.session, &turn.services)?;
    adopt(turn, ProviderChoice { effort, ..choice }).await
}

/// Stores the choice for the session, unless that provider cannot be used.
async fn adopt(turn: &Turn, choice: ProviderChoice) -> Result<Outcome, Error> {
    let source = turn.services.providers.get(choice.name.as_deref(), choice.effort.as_deref())?;
    let (provider, model) = (source.provider?, source.models.model(None));
    provider.prepare().await?;
    announce_model(&turn.events, &*provider, model.as_deref().unwrap_or_default());
    let (name, effort) = (provider.profile().name.clone(), provider.profile().effort.clone());
    let fields =
        || json!({ "provider": name, "model": model.clone().unwrap_or_default(), "kind": null });
    watch(turn, Event::ModelChange, About::Session, fields).await;
    turn.finish(move |tx| {
        tx.session.provider = Some(choice);
        Ok(Completed::ChoseProvider { provider: name, model, effort }.into())
    })
    .await
}

/// Adds to the failure of the check at startup what the user can do about it.
pub async fn with_remedy(services: &Services, source: &ModelSource, error: Error) -> Error {
    const OTHERS: &str =
        "`cas --providers` lists the other providers. Tabs and runs work without one.";
    let found = match &source.provider {
        Ok(own) if error.code == Code::Unreachable && services.providers.is_unchosen() => {
            find_providers(services, &own.profile().name).await.unwrap_or_default()
        }
        _ => Vec::new(),
    };
    let names = Vec::from_iter(found.into_iter().map(|it| it.name)).join(", ");
    match &*names {
        "" => error.hint(OTHERS),
        _ => error.hint(format!("Your first message will offer what was found instead: {names}.")),
    }
}
