//! Checks a component's imports and exports against its manifest, without compiling it. Standard WASI
//! is always allowed, because every language's runtime imports it and it grants nothing.

use cas_api::{Code, Error};
use cas_signing::{Declared, IMPORTS, Interfaces, Manifest, Role};
use semver::Version;

/// The version of every `cas:*` package that this host has.
pub const API: Version = Version::new(0, 1, 0);
const WASI: Version = Version::new(0, 2, 12);
const COMMAND: &str = "cas:command/command";
pub(crate) const PROGRAM: &str = "wasi:cli/run";

const EXPORTS: &[Declared] = &[
    (COMMAND, "commands", Manifest::has_commands),
    ("cas:command/script", "[scripts]", |m| m.scripts.is_some()),
    ("cas:advisor/advisor", "the role `advisor`", |m| m.roles.contains(&Role::Advisor)),
    ("cas:intent/intent", "the role `intent`", |m| m.roles.contains(&Role::Intent)),
    ("cas:provider/provider", "[[providers]]", |m| m.roles.contains(&Role::Provider)),
    ("cas:channel/channel", "[[channels]]", |m| m.roles.contains(&Role::Channel)),
    ("cas:tool/tool", "[[tools]]", |m| m.roles.contains(&Role::Tool)),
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
        let filled = exports(interfaces, name) || (name == COMMAND && is_program(interfaces));
        if declared(manifest) && !filled {
            return Err(format!("its manifest has {words}, and it does not export {name}"));
        }
    }
    Ok(())
}

fn check_version(name: &str) -> Result<(), String> {
    let version = name.split_once('@').and_then(|(_, version)| Version::parse(version).ok());
    let series = |version: &Version| (version.major, version.minor);
    match (name.split_once(':'), version) {
        (Some(("cas", _)), Some(version)) if version > API => {
            Err(format!("{name} is newer than the plugin API of this cas, {API}; update cas"))
        }
        (Some(("cas", _)), version) if version.as_ref().map(series) != Some(series(&API)) => {
            Err(format!("{name} is not of the plugin API of this cas, {API}"))
        }
        (Some(("wasi", _)), Some(version)) if series(&version) > series(&WASI) => {
            Err(format!("{name} is newer than WASI 0.2, which this cas has"))
        }
        _ => Ok(()),
    }
}

/// Whether the component's commands are answered by running it as a plain WASI program.
pub(crate) fn is_program(interfaces: &Interfaces) -> bool {
    exports(interfaces, PROGRAM) && !exports(interfaces, COMMAND)
}

fn exports(interfaces: &Interfaces, wanted: &str) -> bool {
    interfaces.exports.iter().any(|name| unversioned(name) == wanted)
}

fn unversioned(name: &str) -> &str {
    name.split_once('@').map_or(name, |(interface, _)| interface)
}

/// Returns a WIT world with exactly what `manifest` declares. Some toolchains import everything in a
/// world, whether or not the code uses it.
pub fn world(manifest: &Manifest) -> String {
    let lines = |verb: &str, table: &[Declared]| -> String {
        let declared = table.iter().filter(|(_, _, declared)| declared(manifest));
        declared.map(|(name, ..)| format!("    {verb} {name}@{API};\n")).collect()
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
