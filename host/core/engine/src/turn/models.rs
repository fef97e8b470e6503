//! Getting a model to talk to: the check at start, the choice when one is missing, and downloads.

use std::{fmt::Write, pin::pin, time::Duration};

use cas_api::{Code, Error, ErrorKind, Kind, Outcome, Progress, Update};
use cas_ports::{Provider, StreamEvent};

use super::Turn;
use crate::{Events, Services, blocking};

const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
/// A hosted service has too many to choose from with a key press.
const MOST_CHOICES: usize = 8;
const OTHER_PROVIDERS: &str =
    "`cas --providers` lists the other providers. Tabs and runs work without one.";

/// Loads the plugins in the order in which a first message needs them. Only a provider with local
/// models is asked anything, so starting cas tells no hosted service about it.
pub async fn prepare(parts: &Services, events: &Events) -> Result<Outcome, Error> {
    if let Ok(provider) = &parts.provider {
        let model = parts.models.model(None).unwrap_or_default();
        events.send(Update::Model { provider: provider.profile().name.clone(), model });
    }
    let tell = |loaded: Result<(), Error>| {
        loaded.unwrap_or_else(|error| events.send(Update::Notice { text: error.to_string() }));
    };
    for plugin in &parts.intents {
        tell(plugin.prepare().await);
    }
    parts.catalog.commands().await;
    let checked = check(parts, events).await.map_err(|error| error.hint(OTHER_PROVIDERS));
    for plugin in &parts.advisors {
        tell(plugin.prepare().await);
    }
    for plugin in &parts.runners {
        tell(plugin.prepare().await);
    }
    checked.map(|()| Outcome::Nothing)
}

async fn check(parts: &Services, events: &Events) -> Result<(), Error> {
    let provider = parts.provider.as_deref().map_err(Error::clone)?;
    provider.prepare().await?;
    let Some(model) = parts.models.model(None).filter(|_| provider.profile().can_pull) else {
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
        Err(_) => Err(Error::failed(
            Code::Timeout,
            format!("{} does not answer", provider.profile().name),
        )),
    }
}

pub async fn installed(provider: &dyn Provider) -> Result<Vec<String>, Error> {
    Ok(provider.models().await?.into_iter().map(|model| model.id).collect())
}

impl Turn {
    pub(super) async fn model_for(
        &mut self,
        provider: &dyn Provider,
        kind: Option<Kind>,
    ) -> Result<String, Error> {
        match self.parts.models.model(kind) {
            Some(model) => Ok(model),
            None => self.find_model(provider, kind, None).await,
        }
    }

    /// Lets the user choose or download a model, when none is set or the one that is set is
    /// `missing`, and remembers the choice.
    pub(super) async fn find_model(
        &mut self,
        provider: &dyn Provider,
        kind: Option<Kind>,
        missing: Option<(String, Error)>,
    ) -> Result<String, Error> {
        let profile = provider.profile();
        let unset = || Error::usage(Code::NoModel, format!("no model is set for {}", profile.name));
        let (wanted, error) =
            missing.map_or_else(|| (None, unset()), |(name, error)| (Some(name), error));
        let mut error = error.hint("Choose a model with CAS_MODEL or `/model NAME`.");
        let mut models = match self.until_cancelled(installed(provider)).await {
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
        let question = wanted.map_or("No model is set.".into(), |name| {
            format!("The model {name} is not available.")
        });
        match models.get(self.choose(question, options, None, error).await?) {
            Some(model) => self.adopt(provider, kind, model).await.map(|()| model.clone()),
            None => {
                let model = pullable.unwrap_or_default();
                self.pull(provider, &model).await.map(|()| model)
            }
        }
    }

    /// If the overall model is missing too, the choice replaces it, so that one question does.
    async fn adopt(
        &mut self,
        provider: &dyn Provider,
        kind: Option<Kind>,
        model: &str,
    ) -> Result<(), Error> {
        let overall_works = match self.parts.models.model(None).filter(|_| kind.is_some()) {
            Some(overall) => self.until_cancelled(provider.describe(&overall)).await.is_ok(),
            None => false,
        };
        if !overall_works {
            self.remember(None, model).await?;
        }
        if self.parts.models.model(kind).as_deref() != Some(model) {
            self.remember(kind, model).await?;
        }
        self.notice(format!("Using {model}. /model changes it."));
        Ok(())
    }

    async fn remember(&self, kind: Option<Kind>, model: &str) -> Result<(), Error> {
        let (models, model) = (self.parts.models.clone(), model.to_owned());
        blocking(move || models.choose(kind, &model)).await
    }

    async fn pull(&self, provider: &dyn Provider, model: &str) -> Result<(), Error> {
        let report = |done, total, finished| {
            let label = format!("downloading {model}");
            self.events.send(Update::Progress(Progress { label, done, total, finished }));
        };
        report(0, 0, false);
        let (sink, mut stream) = tokio::sync::mpsc::unbounded_channel();
        let mut pulling = pin!(self.until_cancelled(provider.pull(model, sink)));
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

    pub(super) async fn model_command(
        &mut self,
        kind: Option<Kind>,
        name: Option<String>,
    ) -> Result<Outcome, Error> {
        let provider = self.parts.provider.clone()?;
        let outcome = match name {
            Some(model) => {
                provider.check_model(&model)?;
                self.remember(kind, &model).await?;
                let report =
                    format!("the {} model is now {model}", kind.map_or("default", Kind::name));
                self.events
                    .send(Update::Model { provider: provider.profile().name.clone(), model });
                Outcome::Report { report }
            }
            None => {
                let mut text = String::new();
                for kind in [None].into_iter().chain(Kind::ALL.map(Some)) {
                    let model = self.parts.models.model(kind).unwrap_or("not set".into());
                    let _ = writeln!(text, "{:<9} {model}", kind.map_or("chat", Kind::name));
                }
                let available = self.until_cancelled(installed(&*provider)).await?.join(", ");
                Outcome::Text { text: format!("{text}available: {available}\n") }
            }
        };
        self.finish(|_| Ok(outcome)).await
    }

    pub(super) async fn pull_command(&mut self, name: Option<String>) -> Result<Outcome, Error> {
        let provider = self.parts.provider.clone()?;
        let model = name.or(self.parts.models.model(None)).filter(|_| provider.profile().can_pull);
        let model = model.ok_or_else(|| {
            Error::usage(
                Code::Command,
                format!("{} has no models to download", provider.profile().name),
            )
        })?;
        self.pull(&*provider, &model).await?;
        self.finish(move |_| Ok(Outcome::Report { report: format!("downloaded {model}") })).await
    }
}
