//! Writes the WIT world that the host links: every role, and the interfaces of every capability.

use std::{env, fs, io, path::Path};

const WIT: &str = "../../../wit";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={WIT}\ncargo::rerun-if-changed=src/capabilities");
    let mut imports = Vec::new();
    for folder in fs::read_dir(format!("{WIT}/deps"))? {
        for file in fs::read_dir(folder?.path())? {
            let text = fs::read_to_string(file?.path())?;
            let named = |keyword| {
                text.lines()
                    .filter_map(move |it| it.strip_prefix(keyword)?.split([' ', ';']).next())
            };
            let package = named("package ").find_map(|name| name.split_once('@'));
            // A package with a world is a role, and its world has its imports.
            if let Some((package, version)) = package.filter(|_| named("world ").count() == 0) {
                imports.extend(
                    named("interface ").map(|it| format!("import {package}/{it}@{version};")),
                );
            }
        }
    }
    imports.sort();
    let world = format!(
        "package cas:linked; world linked {{ include cas:host/all-roles@0.1.0; {} }}",
        imports.concat()
    );
    let out = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(Path::new(&out).join("bindings.rs"), format!("bind!({WIT:?}, {world:?});"))
}
