//! Lays the user's `config.toml` over the defaults that a policy gives.

use std::path::Path;

use cas_api::Error;
use cas_policy::{File, Policy, PolicyStore};
use toml::{Table, Value};

use super::{Config, bad, read};

impl Config {
    pub fn load(path: &Path, guard: &PolicyStore) -> Result<Self, Error> {
        let own = Self::load_own(path)?;
        // A policy that cannot be used is reported wherever it is needed, and tabs need none.
        let Ok(policy) = guard.last_policy() else { return Ok(own) };
        let mut all = defaults(policy.with_defaults())?;
        if all.is_empty() {
            return Ok(own);
        }
        overlay(&mut all, read(path)?.parse().map_err(|cause| bad(path, cause))?);
        Self::of(all)
            .map_err(|why| bad(path, format!("together with the policy's defaults, {why}")))
    }

    /// Returns the settings of a user who has made none.
    pub fn of_policy(guard: &PolicyStore) -> Self {
        let all = guard.last_policy().and_then(|policy| defaults(policy.with_defaults()));
        all.ok().and_then(|all| Self::of(all).ok()).unwrap_or_default()
    }

    /// Fails if the defaults of these files are not valid settings.
    pub fn check_defaults<'f>(files: impl Iterator<Item = &'f File>) -> Result<(), Error> {
        defaults(files).map(drop)
    }

    pub fn check_policy(policy: &Policy) -> Result<(), Error> {
        Self::check_defaults(policy.with_defaults())
    }

    fn of(table: Table) -> Result<Self, String> {
        let config: Self = table.try_into().map_err(|cause: toml::de::Error| cause.to_string())?;
        config.check_schema().and_then(|()| config.check()).map(|()| config)
    }
}

fn defaults<'f>(files: impl Iterator<Item = &'f File>) -> Result<Table, Error> {
    let mut all = Table::new();
    for file in files {
        overlay(&mut all, file.defaults().cloned().unwrap_or_default());
        if let Some(unfit) = Config::of(all.clone()).err().and_then(|why| file.unfit_defaults(&why))
        {
            return Err(unfit);
        }
    }
    Ok(all)
}

/// Merges tables key by key. Any other value replaces the one below it.
fn overlay(below: &mut Table, above: Table) {
    for (key, value) in above {
        // Names of providers and plugins match in any letter case.
        let key = below.keys().find(|it| it.eq_ignore_ascii_case(&key)).cloned().unwrap_or(key);
        match (below.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(value)) => overlay(inner, value),
            (_, value) => _ = below.insert(key, value),
        }
    }
}
