use async_trait::async_trait;
use cas_api::Error;
use cas_policy::Rule;
use cas_ports::{Language, Launch, Runners, Source};

use super::guest_error;
use crate::{Plugin, bindings::exports::cas::runner::runner, capabilities::launch, state::Scope};

#[async_trait]
impl Runners for Plugin {
    async fn prepare(&self) -> Result<(), Error> {
        self.load().await
    }

    async fn recognise(&self, source: &Source) -> Result<Option<Language>, Error> {
        let source = for_guest(source);
        let language = invoke!(self, Scope::default(), runner.call_recognise(&source)).await?;
        Ok(language.map(|runner::Language { name, extension }| Language { name, extension }))
    }

    async fn plan(&self, source: &Source, network: bool) -> Result<Option<Launch>, Error> {
        let (name, offered) = (self.name(), for_guest(source));
        let planned = invoke!(self, Scope::default(), runner.call_plan(&offered)).await?;
        let Some(plan) = planned.map_err(|error| guest_error(name, &error))? else {
            return Ok(None);
        };
        let files = [vec![(plan.file, source.content.clone())], plan.support].concat();
        let is_plain = |file: &str| {
            !file.is_empty() && !file.starts_with('.') && !file.contains(['/', '\\', ':'])
        };
        if let Some((file, _)) = files.iter().find(|(file, _)| !is_plain(file)) {
            let rule = Rule::built_in("the rule that a run's files have plain names");
            let (action, right) = (format!("write `{file}`"), format!("write:{file}"));
            return Err(self.permissions().current()?.deny(action, right, rule));
        }
        let launch = launch(self.permissions(), self.manifest(), plan.programs, network)?;
        let (language, args, env) = (plan.language, plan.args, plan.env);
        Ok(Some(Launch { language, files, args, env, cache: name.into(), ..launch }))
    }
}

fn for_guest(source: &Source) -> runner::Source {
    let Source { content, tag, name } = source.clone();
    runner::Source { content, tag, name }
}
