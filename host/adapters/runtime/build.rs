//! Writes the WIT world that the host links, and the list of every package version that it has.

use std::{env, fs, io, path::Path};

const WIT: &str = "../../../wit";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={WIT}\ncargo::rerun-if-changed=src/capabilities");
    let (mut imports, mut packages) = (Vec::new(), Vec::new());
    for age in ["deps", "older"] {
        for folder in fs::read_dir(format!("{WIT}/{age}"))? {
            for file in fs::read_dir(folder?.path())? {
                let text = fs::read_to_string(file?.path())?;
                let named = |keyword| {
                    text.lines()
                        .filter_map(move |it| it.strip_prefix(keyword)?.split([' ', ';']).next())
                };
                let package = named("package ").find_map(|name| name.split_once('@'));
                let Some((package, version)) = package else { continue };
                packages.push((package.to_owned(), version.to_owned()));
                // A package with a world is a role, and its world has its imports.
                if age == "deps" && named("world ").count() == 0 {
                    let import = |name| format!("import {package}/{name}@{version};");
                    imports.extend(named("interface ").map(import));
                }
            }
        }
    }
    imports.sort();
    packages.sort();
    let world = format!(
        "package cas:linked; world linked {{ include cas:host/all-roles@0.1.0; {} }}",
        imports.concat()
    );
    let out = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(Path::new(&out).join("packages.rs"), format!("&{packages:?}"))?;
    fs::write(Path::new(&out).join("bindings.rs"), format!("bind!({WIT:?}, {world:?});"))
}
