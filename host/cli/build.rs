//! Builds, packs and signs every plugin under `plugins/`, for the binary to carry, and lists the
//! sources that `cas plugin new` hands out.

use std::{
    env,
    error::Error,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use cas_signing::{Manifest, SigningKey};

const TARGET: &str = "wasm32-wasip2";
const KEY_VARIABLE: &str = "CAS_RELEASE_KEY";

fn main() {
    for input in ["plugins", "sdk", "wit", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../../{input}");
    }
    println!("cargo::rerun-if-env-changed={KEY_VARIABLE}");
    if let Err(error) = bundle() {
        println!("cargo::error={error}");
    }
}

fn bundle() -> Result<(), Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    check_target()?;
    // The outer build holds the lock on its own directory. All its profiles share this one.
    let target_root = out.ancestors().find(|directory| directory.join("CACHEDIR.TAG").exists());
    let guests = target_root.unwrap_or(&out).join("guests");
    let wasi = build_guests(&root, &guests)?;
    fs::write(out.join("sources.rs"), sources(&root, &wasi)?)?;
    // The tests build their own guests beside these.
    println!("cargo::rustc-env=CAS_GUEST_DIR={}", guests.display());

    // Without a release key, this one lives only as long as this script runs.
    let key = match env::var(KEY_VARIABLE) {
        Ok(text) => text.parse().map_err(|error| format!("{KEY_VARIABLE}: {error}"))?,
        Err(_) => SigningKey::generate(Default::default())?,
    };
    let mut folders: Vec<_> =
        fs::read_dir(root.join("plugins"))?.flatten().map(|e| e.path()).collect();
    folders.retain(|folder| folder.join("plugin.toml").exists());
    folders.sort();
    let mut packages = String::new();
    for folder in folders {
        let name = folder.file_name().unwrap_or_default().display();
        let component = match folder.join("Cargo.toml").exists() {
            true => fs::read(
                guests
                    .join(TARGET)
                    .join("guest")
                    .join(format!("cas_plugin_{name}.wasm").replace('-', "_")),
            )?,
            false => cas_signing::empty_component(),
        };
        let packed = pack(&folder, &component);
        let packed =
            packed.map_err(|error| format!("plugins/{name}: {error}").replace('\n', " "))?;
        fs::write(out.join(format!("{name}.wasm")), cas_signing::sign(&packed, &key)?)?;
        let digest = cas_signing::inspect(&packed)?.digest;
        let bytes = format!("include_bytes!(concat!(env!(\"OUT_DIR\"), \"/{name}.wasm\"))");
        write!(packages, "(\"{digest}\", {bytes}),")?;
    }
    let public = key.public();
    let source = format!(
        "const KEY: &str = \"{public}\";\nstatic PACKAGES: &[(&str, &[u8])] = &[{packages}];\n"
    );
    Ok(fs::write(out.join("bundled.rs"), source)?)
}

fn pack(folder: &Path, component: &[u8]) -> Result<Vec<u8>, Box<dyn Error>> {
    let text = fs::read_to_string(folder.join("plugin.toml"))?;
    let files = cas_signing::read_included(folder, &text.parse::<Manifest>()?.include)?;
    Ok(cas_signing::pack_with(component, &text, &files)?)
}

fn check_target() -> Result<(), Box<dyn Error>> {
    let mut rustc = Command::new(env::var("RUSTC")?);
    let library = rustc.args(["--print", "target-libdir", "--target", TARGET]).output()?.stdout;
    if Path::new(String::from_utf8(library)?.trim()).is_dir() {
        return Ok(());
    }
    let toolchain = env::var("RUSTUP_TOOLCHAIN").map(|name| format!(" --toolchain {name}"));
    let command = format!("rustup target add {TARGET}{}", toolchain.unwrap_or_default());
    Err(format!("the plugins need Rust's WebAssembly target. Add it with: {command}").into())
}

/// Returns the directory with the WIT of the WASI that they were built against.
fn build_guests(root: &Path, directory: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root).args(["build", "--locked", "--profile", "guest", "--target", TARGET]);
    cargo.args(["--package", "cas-plugin-*"]).arg("--target-dir").arg(directory);
    // These are meant for the host's code. The key is for this script alone.
    for variable in [
        "CARGO_ENCODED_RUSTFLAGS",
        "RUSTFLAGS",
        "RUSTC_WORKSPACE_WRAPPER",
        "CARGO_BUILD_BUILD_DIR",
        KEY_VARIABLE,
    ] {
        cargo.env_remove(variable);
    }
    let built =
        cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()).output()?;
    if !built.status.success() {
        return Err("the plugins did not build".into());
    }
    let messages =
        serde_json::Deserializer::from_slice(&built.stdout).into_iter::<serde_json::Value>();
    let wasi = messages.flatten().find(|message| message["target"]["name"] == "wasip2");
    let manifest = wasi.as_ref().and_then(|message| message["manifest_path"].as_str());
    Ok(Path::new(manifest.ok_or("cargo did not say where wasip2 is")?).with_file_name("wit/deps"))
}

/// A Rust array of each file's path and text.
fn sources(root: &Path, wasi: &Path) -> Result<String, Box<dyn Error>> {
    let mut waiting = vec![
        ("sdk".to_owned(), root.join("sdk")),
        ("wit/deps".to_owned(), root.join("wit/deps")),
        ("wit/deps".to_owned(), wasi.to_owned()),
    ];
    let mut lines = Vec::new();
    while let Some((name, path)) = waiting.pop() {
        if !path.is_dir() {
            lines.push(format!("({name:?}, include_str!({:?})),\n", path.display().to_string()));
            continue;
        }
        for entry in fs::read_dir(path)? {
            let (path, file) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            let file = file.to_string_lossy();
            let litter = matches!(&*file, "node_modules" | "__pycache__" | "target" | "build")
                || (file.starts_with('.') && file != ".gitignore")
                || (name == "sdk" && !path.is_dir());
            waiting.extend((!litter).then(|| (format!("{name}/{file}"), path)));
        }
    }
    lines.sort();
    Ok(format!("&[{}]", lines.concat()))
}
