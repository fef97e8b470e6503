use async_trait::async_trait;
use cas_api::Error;
use cas_policy::Effect;
use cas_ports::{Language, Launch, Runners, Source};

use super::guest_error;
use crate::{Plugin, bindings::exports::cas::runner::runner, state::Scope};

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
        let (name, offered) = (self.manifest().name.as_str(), for_guest(source));
        let planned = invoke!(self, Scope::default(), runner.call_plan(&offered)).await?;
        let Some(plan) = planned.map_err(|error| guest_error(name, &error))? else {
            return Ok(None);
        };
        if plan.file.is_empty()
            || plan.file.starts_with('.')
            || plan.file.contains(['/', '\\', ':'])
        {
            let message =
                format!("{name} may not write `{}`, which is no plain file name", plan.file);
            return Err(Error::refused("denied", message));
        }
        let gate = self.loaded().await?.gate.clone();
        gate.check(&Effect::Run { programs: &plan.programs, network })
            .map_err(|denial| Error::refused("denied", denial))?;
        let rights = gate.run_rights();
        Ok(Some(Launch {
            language: plan.language,
            file: plan.file,
            content: source.content.clone(),
            programs: plan.programs,
            args: plan.args,
            env: plan.env,
            companions: rights.programs,
            inherit_env: rights.env,
            toolchains: rights.toolchains,
            installs: rights.installs,
            cache: name.into(),
            network,
        }))
    }
}

fn for_guest(source: &Source) -> runner::Source {
    let Source { content, tag, name } = source.clone();
    runner::Source { content, tag, name }
}
