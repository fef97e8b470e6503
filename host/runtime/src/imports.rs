//! Checks a component's `cas:*` imports against its manifest. Standard WASI always links, since
//! every language's runtime pulls it in, and grants nothing.

use cas_signing::{Manifest, Role};

/// Each interface that the host provides, and the role that a manifest must declare for it.
const INTERFACES: &[(&str, Option<Role>)] = &[
    ("cas:types/types", None),
    ("cas:provider/types", Some(Role::Provider)),
    ("cas:provider/events", Some(Role::Provider)),
];
/// Versions that start with this are compatible.
const SERIES: &str = "0.1.";

pub fn check<'a>(
    manifest: &Manifest,
    imports: impl Iterator<Item = &'a str>,
) -> Result<(), String> {
    for import in imports.filter(|name| name.starts_with("cas:")) {
        let (interface, version) = import.split_once('@').unwrap_or((import, ""));
        match INTERFACES.iter().find(|(name, _)| *name == interface && version.starts_with(SERIES))
        {
            None => return Err(format!("it imports {import}, which this cas does not have")),
            Some((_, Some(role))) if !manifest.roles.contains(role) => {
                return Err(format!("it imports {import}, which its manifest does not declare"));
            }
            Some(_) => {}
        }
    }
    Ok(())
}
