//! Finds a model to use: checks it at startup, offers a choice if it is missing, and downloads it.

use std::{fmt::Write, pin::pin, time::Duration};

use cas_api::{Code, Completed, Error, ErrorKind, Kind, Outcome, Progress, Topic, Update};
use cas_ports::{ModelSource, Provider, Services, StreamEvent};
use cas_session::{blocking::blocking, events::Events};
use serde_json::json;
use wildmatch::WildMatch;

use crate::{
    hooks::{
        event::{About, Event},
        watch::watch,
    },
    turn::Turn,
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
/// The most models that a question offers. A hosted service has too many to pick with one key.
const MOST_CHOICES: usize = 8;

/// Loads the plugins in the order in which a first message needs them. Only a provider with local
/// models is contacted, so starting cas sends nothing to a hosted service.
pub async fn prepare(
    services: &Services,
    source: &ModelSource,
    events: &Events,
) -> Result<Outcome, Error> {
    if let Ok(provider) = &source.provider {
        announce_model(events, &**provider, &source.models.model(None).unwrap_or_default());
    }
    let report_failure = |loaded: Result<(), Error>| {
        loaded.unwrap_or_else(|error| events.send(Update::Notice { text: error.to_string() }));
    };
    for plugin in &services.intents {
        report_failure(plugin.prepare().await);
    }
    services.catalog.commands().await;
    let checked = check(source, events).await;
    for plugin in &services.advisors {
        report_failure(plugin.prepare().await);
    }
    for plugin in &services.runners {
        report_failure(plugin.prepare().await);
    }
    checked.map(|()| Outcome::Nothing)
}

/// Tells the client which provider and model are in use.
pub fn announce_model(events: &Events, provider: &dyn Provider, model: &str) {
    events.send(Update::Model { provider: provider.profile().name.clone(), model: model.into() });
}

async fn check(source: &ModelSource, events: &Events) -> Result<(), Error> {
    let provider = source.provider.as_deref().map_err(Error::clone)?;
    provider.prepare().await?;
    let Some(model) = source.models.model(None).filter(|_| provider.profile().can_pull) else {
        return Ok(());
    };
    match tokio::time::timeout(CHECK_TIMEOUT, provider.describe(&model)).await {
        Ok(Err(error)) if error.code == Code::ModelNotFound => {
            let offer = match &installed(provider).await?[..] {
                [] => "download it".to_owned(),
                others => {
                    format!("download it, or to use one that you have: {}", others.join(", "))
                }
            };
            let text = format!(
                "The model {model} is not installed. Your first message will offer to {offer}."
            );
            events.send(Update::Notice { text });
            Ok(())
        }
        Ok(described) => described.map(drop),
        Err(_) => {
            let why = format!("{} does not answer", provider.profile().name);
            Err(Error::failed(Code::Timeout, why))
        }
    }
}

pub async fn installed(provider: &dyn Provider) -> Result<Vec<String>, Error> {
    Ok(provider.models().await?.into_iter().map(|model| model.id).collect())
}

pub async fn model_for(
    turn: &Turn,
    source: &ModelSource,
    kind: Option<Kind>,
) -> Result<String, Error> {
    match source.models.model(kind) {
        Some(model) => Ok(model),
        None => find_model(turn, source, kind, None).await,
    }
}

/// Returns the model that the task's terms ask for. A pattern that fits none gives the usual one.
pub async fn model_of_task(turn: &Turn, source: &ModelSource) -> Result<String, Error> {
    let (usual, provider) = (model_for(turn, source, None).await?, &*source.provider.clone()?);
    let Some(wish) = turn.terms.iter().rev().find_map(|it| it.model.as_ref()) else {
        return Ok(usual);
    };
    let pattern = WildMatch::new_case_insensitive(wish);
    if pattern.matches(&usual) {
        return Ok(usual);
    } else if !wish.contains('*') {
        return Ok(wish.clone());
    }
    let listed = turn.until_cancelled(installed(provider)).await.unwrap_or_default();
    Ok(listed.into_iter().find(|it| pattern.matches(it)).unwrap_or(usual))
}

/// Lets the user choose or download a model, when none is set or the one that is set is
/// `missing`, and remembers the choice.
pub async fn find_model(
    turn: &Turn,
    source: &ModelSource,
    kind: Option<Kind>,
    missing: Option<(String, Error)>,
) -> Result<String, Error> {
    let provider = &*source.provider.clone()?;
    let profile = provider.profile();
    let unset = || Error::usage(Code::NoModel, format!("no model is set for {}", profile.name));
    let (wanted, error) =
        missing.map_or_else(|| (None, unset()), |(name, error)| (Some(name), error));
    let mut error = error.hint("Choose a model with CAS_MODEL or `/model NAME`.");
    let mut models = match turn.until_cancelled(installed(provider)).await {
        Ok(models) => models,
        Err(other) if matches!(other.code, Code::Unreachable | Code::Cancelled) => {
            return Err(other);
        }
        Err(other) if other.kind == ErrorKind::Refused => return Err(other),
        Err(_) => return Err(error),
    };
    if let ([only], None) = (&models[..], &wanted) {
        return Ok(only.clone());
    }
    let pullable = wanted.clone().filter(|_| profile.can_pull);
    if let Some(name) = &pullable {
        error = error.hint(format!("Download this one with: cas -p '/pull {name}'"));
    }
    let more = if models.len() > MOST_CHOICES { ", and more that /model lists" } else { "" };
    models.truncate(MOST_CHOICES);
    if !models.is_empty() {
        error = error.hint(format!("Available: {}{more}", models.join(", ")));
    }
    let mut options: Vec<_> = models.iter().map(|name| format!("use {name}")).collect();
    options.extend(pullable.iter().map(|name| format!("download {name}")));
    if options.is_empty() {
        return Err(error);
    }
    let topic = wanted.map_or(Topic::NoModel, |model| Topic::MissingModel { model });
    match models.get(turn.ask_user(topic, options, None).await?.ok_or(error)?) {
        Some(model) => adopt(turn, source, kind, model).await.map(|()| model.clone()),
        None => {
            let model = pullable.unwrap_or_default();
            pull(turn, provider, &model).await.map(|()| model)
        }
    }
}

/// Saves `model` for `kind`. It also replaces a missing default, to avoid a second question.
async fn adopt(
    turn: &Turn,
    source: &ModelSource,
    kind: Option<Kind>,
    model: &str,
) -> Result<(), Error> {
    let provider = source.provider.clone()?;
    let overall_works = match source.models.model(None).filter(|_| kind.is_some()) {
        Some(overall) => turn.until_cancelled(provider.describe(&overall)).await.is_ok(),
        None => false,
    };
    if !overall_works {
        remember(turn, source, None, model).await?;
    }
    if source.models.model(kind).as_deref() != Some(model) {
        remember(turn, source, kind, model).await?;
    }
    turn.notice(format!("Using {model}. /model changes it."));
    Ok(())
}

async fn remember(
    turn: &Turn,
    source: &ModelSource,
    kind: Option<Kind>,
    model: &str,
) -> Result<(), Error> {
    let (models, name) = (source.models.clone(), model.to_owned());
    blocking(move || models.choose(kind, &name)).await?;
    watch(turn, Event::ModelChange, About::Session, || json!({ "model": model, "kind": kind }))
        .await;
    Ok(())
}

async fn pull(turn: &Turn, provider: &dyn Provider, model: &str) -> Result<(), Error> {
    let report = |done, total, finished| {
        let label = format!("downloading {model}");
        turn.events.send(Update::Progress(Progress { label, done, total, finished }));
    };
    report(0, 0, false);
    let (sink, mut stream) = tokio::sync::mpsc::unbounded_channel();
    let mut pulling = pin!(turn.until_cancelled(provider.pull(model, sink)));
    let result = loop {
        tokio::select! {
            biased;
            Some(event) = stream.recv() => if let StreamEvent::Progress { done, total, .. } = event {
                report(done, total, false);
            },
            result = &mut pulling => break result,
        }
    };
    report(0, 0, true);
    result
}

pub async fn model_command(
    turn: &Turn,
    kind: Option<Kind>,
    name: Option<String>,
) -> Result<Outcome, Error> {
    let source = &turn.model_source();
    let provider = source.provider.clone()?;
    let outcome = match name {
        Some(model) => {
            provider.check_model(&model)?;
            remember(turn, source, kind, &model).await?;
            announce_model(&turn.events, &*provider, &model);
            Completed::ChoseModel { kind, model }.into()
        }
        None => {
            let mut text = String::new();
            for kind in [None].into_iter().chain(Kind::ALL.map(Some)) {
                let model = source.models.model(kind).unwrap_or("not set".into());
                let _ = writeln!(text, "{:<9} {model}", kind.map_or("chat", Kind::name));
            }
            let available = turn.until_cancelled(installed(&*provider)).await?.join(", ");
            Outcome::Text { text: format!("{text}available: {available}\n") }
        }
    };
    turn.answer(outcome).await
}

pub async fn pull_command(turn: &Turn, name: Option<String>) -> Result<Outcome, Error> {
    let source = &turn.model_source();
    let provider = source.provider.clone()?;
    let model = name.or(source.models.model(None)).filter(|_| provider.profile().can_pull);
    let why = format!("{} has no models to download", provider.profile().name);
    let model = model.ok_or_else(|| Error::usage(Code::Command, why))?;
    pull(turn, &*provider, &model).await?;
    turn.answer(Completed::Downloaded { model }).await
}
