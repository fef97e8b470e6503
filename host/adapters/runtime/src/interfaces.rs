//! Checks a component's imports and exports against its manifest, without compiling it. Standard WASI
//! is always allowed, because every language's runtime imports it and it grants nothing.

use std::collections::BTreeMap;

use cas_api::{Code, Error};
use cas_signing::{Declared, IMPORTS, Interfaces, Manifest, Role};
use semver::Version;

use super::PACKAGES;

const WASI: Version = Version::new(0, 2, 12);
const COMMAND: &str = "cas:command/command";
const PROGRAM: &str = "wasi:cli/run";
/// The roles that a plain WASI program can fill, with their interfaces.
pub(crate) const PROGRAM_ROLES: [(Role, &str); 3] =
    [(Role::Command, COMMAND), (Role::Tool, "cas:tool/tool"), (Role::Hook, "cas:hook/hook")];

const EXPORTS: &[Declared] = &[
    (COMMAND, "commands", Manifest::has_commands),
    ("cas:command/script", "[scripts]", |m| m.scripts.is_some()),
    ("cas:advisor/advisor", "the role `advisor`", |m| m.roles.contains(&Role::Advisor)),
    ("cas:intent/intent", "the role `intent`", |m| m.roles.contains(&Role::Intent)),
    ("cas:provider/provider", "[[providers]]", |m| m.roles.contains(&Role::Provider)),
    ("cas:channel/channel", "[[channels]]", |m| m.roles.contains(&Role::Channel)),
    ("cas:tool/tool", "[[tools]]", |m| m.roles.contains(&Role::Tool)),
    ("cas:hook/hook", "[[hooks]]", |m| m.roles.contains(&Role::Hook)),
    ("cas:completer/completer", "`complete` or `mentions`", Manifest::completes),
    ("cas:runner/runner", "the role `runner`", |m| m.roles.contains(&Role::Runner)),
];

pub fn check(manifest: &Manifest, interfaces: &Interfaces) -> Result<(), Error> {
    mismatch(manifest, interfaces).map_err(|cause| {
        Error::refused(Code::Manifest, format!("{} is refused: {cause}", manifest.name))
    })
}

fn mismatch(manifest: &Manifest, interfaces: &Interfaces) -> Result<(), String> {
    for name in interfaces.imports.iter().chain(&interfaces.exports) {
        check_version(name)?;
    }
    for import in interfaces.imports.iter().filter(|name| name.contains(':')) {
        match IMPORTS.iter().find(|(name, ..)| *name == unversioned(import)) {
            None if import.starts_with("wasi:") => {}
            None => return Err(format!("it imports {import}, which this cas does not have")),
            Some((_, words, declared)) if !declared(manifest) => {
                return Err(format!(
                    "it imports {import}, which its manifest does not declare with {words}"
                ));
            }
            Some(_) => {}
        }
    }
    for &(name, words, declared) in EXPORTS {
        let is_for_programs = PROGRAM_ROLES.iter().any(|(_, interface)| *interface == name);
        let filled = exports(interfaces, name) || (is_for_programs && is_program(interfaces));
        if declared(manifest) && !filled {
            return Err(format!("its manifest has {words}, and it does not export {name}"));
        }
    }
    Ok(())
}

/// Returns the versions that this host has of the package that an interface belongs to.
fn versions(interface: &str) -> impl Iterator<Item = Version> + Clone {
    let own = PACKAGES.iter().filter(move |(name, _)| *name == package(interface));
    own.filter_map(|(_, version)| version.parse().ok())
}

fn package(interface: &str) -> &str {
    interface.split_once('/').map_or(interface, |(package, _)| package)
}

fn check_version(name: &str) -> Result<(), String> {
    let version = name.split_once('@').and_then(|(_, version)| Version::parse(version).ok());
    let series = |version: &Version| (version.major, version.minor);
    match (versions(name).max(), version) {
        (Some(newest), Some(version)) if version > newest => {
            Err(format!("{name} is newer than the plugin API of this cas, {newest}; update cas"))
        }
        (Some(newest), version) if !versions(name).any(|it| Some(it) == version) => {
            Err(format!("{name} is not of the plugin API of this cas, {newest}"))
        }
        (_, Some(version)) if name.starts_with("wasi:") && series(&version) > series(&WASI) => {
            Err(format!("{name} is newer than WASI 0.2, which this cas has"))
        }
        _ => Ok(()),
    }
}

/// Whether the component's commands, tools and hooks are answered by running it as a plain WASI program.
pub(crate) fn is_program(interfaces: &Interfaces) -> bool {
    exports(interfaces, PROGRAM) && !PROGRAM_ROLES.iter().any(|(_, it)| exports(interfaces, it))
}

fn exports(interfaces: &Interfaces, wanted: &str) -> bool {
    interfaces.exports.iter().any(|name| unversioned(name) == wanted)
}

fn unversioned(name: &str) -> &str {
    name.split_once('@').map_or(name, |(interface, _)| interface)
}

/// Returns the full name and the version of each interface in the text of a WIT package.
fn interfaces_in(wit: &str) -> impl Iterator<Item = (String, &str)> {
    let after = |keyword| {
        wit.lines().filter_map(move |line| line.strip_prefix(keyword)?.split([' ', ';']).next())
    };
    let package = after("package ").next().and_then(|it| it.split_once('@'));
    after("interface ").filter_map(move |name| {
        Some((format!("{}/{}", package?.0, name.trim_start_matches('%')), package?.1))
    })
}

/// Returns a WIT world with exactly what `manifest` declares. Some toolchains import everything in a
/// world, whether or not the code uses it.
///
/// `vendored` has the text of the project's WIT files. The world names the versions that they have,
/// or with none of them the newest, so a project keeps building as it was created.
pub fn world(manifest: &Manifest, vendored: &[String]) -> String {
    let own = BTreeMap::from_iter(vendored.iter().flat_map(|text| interfaces_in(text)));
    let version = |interface: &str| match own.is_empty() {
        true => versions(interface).max().map(|newest| newest.to_string()),
        false => own.get(interface).map(|version| version.to_string()),
    };
    let lines = |verb: &str, table: &[Declared]| -> String {
        let declared = table.iter().filter(|(_, _, declared)| declared(manifest));
        let line = |(name, ..): &Declared| Some(format!("    {verb} {name}@{};\n", version(name)?));
        declared.filter_map(line).collect()
    };
    let mut imports = lines("import", IMPORTS);
    let asked = &manifest.capabilities;
    if asked.endpoint || asked.http_ask || !asked.http.is_empty() {
        imports += &format!("    import wasi:http/outgoing-handler@{WASI};\n");
    }
    format!(
        "// Written by `cas plugin build` from plugin.toml.\npackage local:plugin;\n\n\
         world plugin {{\n{imports}\n{}}}\n",
        lines("export", EXPORTS)
    )
}
