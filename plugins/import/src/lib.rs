//! Says how a Claude Code plugin, a folder of skills or a project's hooks become a cas package.

mod configurations;
mod folder;
mod hooks;
mod marketplace;
mod package;
mod parts;
mod project;
mod servers;

use cas_sdk::{
    Error,
    hook::{Event, Guest, Import, Verdict},
};
use serde_json::Value;

struct Importer;
cas_sdk::export!(hook, Importer);

impl Guest for Importer {
    fn handle(event: Event) -> Result<Verdict, Error> {
        Ok(Verdict { import: answer(event.fields()?, &event.directory)?, ..Verdict::default() })
    }
}

fn answer(
    Import { name, pick, entry, listing, in_place, servers, .. }: Import,
    directory: &str,
) -> Result<Option<Value>, Error> {
    if servers {
        return configurations::servers(pick).map(Some);
    }
    let manifest = folder::json(".claude-plugin/plugin.json")?;
    if entry.is_none() {
        // A repository may be a plugin, and also a marketplace that lists it.
        let is_wanted = listing || pick.is_some() || manifest.is_none();
        if let Some(market) = folder::json(".claude-plugin/marketplace.json")?.filter(|_| is_wanted)
        {
            return marketplace::answer(&market, pick.as_deref(), listing).map(Some);
        } else if listing {
            return Ok(None);
        } else if let Some(pick) = pick {
            return Err(Error::invalid(format!(
                "it is not a marketplace, so #{pick} names nothing in it"
            )));
        } else if in_place
            && manifest.is_none()
            && let Some(package) = project::package(&name, directory)?
        {
            return Ok(Some(package.into_answer()));
        }
    }
    Ok(parts::package(&name, manifest, entry)?.map(package::Package::into_answer))
}
