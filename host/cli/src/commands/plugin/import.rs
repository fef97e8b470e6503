//! `cas plugin import`.

use std::{process::ExitCode, sync::Arc};

use cas_api::{Code, Error};
use cas_registry::{ConsentPrompt, Import, InstallOptions, PluginRegistry};
use cas_signing::PluginName;
use serde_json::json;

use super::{Terminal, keys};
use crate::{args::plugin::ImportArgs, console};

pub async fn run(
    registry: &Arc<PluginRegistry>,
    args: ImportArgs,
    json: bool,
) -> Result<ExitCode, Error> {
    let ImportArgs { source, all, key, out, name, consent } = args;
    let (import, options) = (Import::parse(&source)?, InstallOptions::from(consent));
    let install = async |import: Import| {
        let report =
            registry.plugin_set()?.install(&import.to_string(), &options, &Terminal).await?;
        Terminal.tell(&report);
        Ok::<_, Error>(report)
    };
    let (mut reports, mut status) = (Vec::new(), 0);
    let offered = if all { registry.plugin_set()?.marketplace(&import).await? } else { None };
    if let Some((key, out)) = key.zip(out) {
        let name = name
            .map(PluginName::try_from)
            .transpose()
            .map_err(|why| Error::usage(Code::Name, why))?;
        let imported =
            registry.plugin_set()?.import(&import, &keys::private(&key)?, name.as_ref()).await?;
        cas_registry::write_over(&out, &imported.bytes)?;
        reports.push(format!("wrote {}", out.display()));
        if name.is_none() {
            Terminal.tell("Others' own imports have the same publisher, with another key. To avoid that clash, add --name TEAM/NAME.");
        }
        imported.notes.iter().chain(&reports).for_each(|line| Terminal.tell(line));
    } else if let Some(offered) = offered {
        // One failure does not stop the others.
        for name in offered.into_iter().map(|it| it.name) {
            match install(Import { pick: Some(name.clone()), ..import.clone() }).await {
                Ok(report) => reports.push(report),
                Err(error) => {
                    Terminal.tell(&format!("cas: {name}: {error}"));
                    status = status.max(crate::status_of(&error));
                }
            }
        }
    } else {
        reports.push(install(import).await?);
    }
    json.then(|| console::print_json(&json!({ "report": reports.join("\n") }))).transpose()?;
    Ok(status.into())
}
