//! Builds a plugin project and packs the output.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use cas_api::{Code, Error};
use cas_policy::{Effect, Permissions, Subject, audit::Event, disk::resolve};
use cas_registry::{PluginRegistry, read_bytes, read_text, write_over};
use cas_signing::{Files, MAX_MANIFEST_BYTES, MAX_PACKAGE_BYTES, Manifest};
use tokio::process::Command;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1,
    WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as COMMAND_ADAPTER,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as REACTOR_ADAPTER,
};
use wasmparser::{Parser, Payload};

use super::keys;
use crate::wiring::absolute;

const DEFAULT_OUTPUT: &str = "plugin.wasm";
/// How much of a failed quiet build's output is included in the error.
const SHOWN_BYTES: usize = 4000;

pub struct Project {
    pub directory: PathBuf,
    pub manifest: Manifest,
    text: String,
}

impl Project {
    pub fn open(directory: &Path) -> Result<Self, Error> {
        if directory.is_file() {
            let why = format!("{} is not a directory", directory.display());
            let hint = "A script needs no build: `cas plugin install FILE` makes it live.";
            return Err(Error::usage(Code::File, why).hint(hint));
        }
        let (manifest, text) = read_manifest(&directory.join("plugin.toml"))?;
        Ok(Self { directory: directory.to_owned(), manifest, text })
    }

    pub fn output(&self) -> PathBuf {
        self.directory.join(self.manifest.build.output.as_deref().unwrap_or(DEFAULT_OUTPUT))
    }

    /// Builds the unsigned package. With `quiet`, the tools' output appears only in an error.
    pub async fn build(
        &self,
        registry: &Arc<PluginRegistry>,
        quiet: bool,
    ) -> Result<Vec<u8>, Error> {
        Permissions::new(registry.guard().clone(), Subject::Host, Vec::new())
            .current()?
            .check(&Effect::Build)?;
        let (build, inside) = (&self.manifest.build, resolve(&absolute(&self.directory)?));
        if let Some(file) = build.world.as_ref().map(|file| resolve(&inside.join(file))) {
            if !file.starts_with(&inside) || file.extension().is_none_or(|it| it != "wit") {
                let why = "`build.world` must be a .wit file in the project";
                return Err(Error::usage(Code::Manifest, why));
            }
            let world = cas_runtime::interfaces::world(&self.manifest, &vendored_wit(&file));
            if fs::read_to_string(&file).ok().as_ref() != Some(&world) {
                write_over(&file, world.as_bytes())?;
            }
        }
        if let Some(line) = &build.command {
            self.output().parent().into_iter().for_each(|folder| drop(fs::create_dir_all(folder)));
            self.run(registry, line, quiet).await?;
        }
        // The build command may have made some of the included files.
        let files = included(&self.directory, &self.manifest)?;
        let needs_code = !self.manifest.roles.is_empty() || self.manifest.scripts.is_some();
        if needs_code || build.output.is_some() {
            pack(&self.output(), &self.text, &files)
        } else {
            pack_code(cas_signing::empty_component(), &self.directory, &self.text, &files)
        }
    }

    async fn run(
        &self,
        registry: &Arc<PluginRegistry>,
        line: &str,
        quiet: bool,
    ) -> Result<(), Error> {
        let [shell, flag] = cas_os::process::SHELL;
        let words = [line.to_owned()];
        let contents = registry.guard().policy()?.audits_contents().then_some(&words[..]);
        let event =
            Event::Run { program: shell, command: line, network: true, sandbox: false, contents };
        registry.record("cas", event)?;
        let mut command = Command::new(shell);
        registry.plugin_set()?.secret_names().iter().for_each(|name| _ = command.env_remove(name));
        // A CRLF inside a TOML string would leave a CR in the shell's arguments.
        command.args([flag, &line.replace("\r\n", "\n")]).current_dir(&self.directory);
        command.envs(&self.manifest.build.env).stdin(Stdio::null()).kill_on_drop(true);
        let stream = || if quiet { Stdio::piped() } else { io::stderr().into() };
        let failed = |why: String| Error::failed(Code::Build, format!("the build failed: {why}"));
        let ran =
            async { command.stdout(stream()).stderr(stream()).spawn()?.wait_with_output().await };
        let output = ran.await.map_err(|cause| failed(cause.to_string()))?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let said = cas_text::tail(&said, SHOWN_BYTES);
        Err(failed(format!("{}\n{said}", output.status).trim_end().into()))
    }
}

pub async fn build(
    registry: &Arc<PluginRegistry>,
    directory: &Path,
    key: Option<&Path>,
) -> Result<String, Error> {
    let (project, key) = (Project::open(directory)?, key.map(keys::private).transpose()?);
    let out = directory.join(format!("{}.wasm", project.manifest.name.short()));
    if out == project.output() {
        let why = format!("the package would overwrite {}", out.display());
        return Err(Error::usage(Code::Manifest, why).hint("Give `build.output` another name."));
    }
    let mut package = project.build(registry, false).await?;
    if let Some(key) = &key {
        package =
            cas_signing::sign(&package, key).map_err(|why| Error::refused(Code::Package, why))?;
    }
    write_over(&out, &package)?;
    let state = if key.is_some() { "signed" } else { "not signed yet" };
    Ok(format!("wrote {} ({} KiB, {state})", out.display(), package.len().div_ceil(1024)))
}

pub fn pack_file(input: &Path, manifest: &Path, out: &Path) -> Result<String, Error> {
    let directory = manifest.parent().unwrap_or(manifest);
    let (manifest, text) = read_manifest(manifest)?;
    write_over(out, &pack(input, &text, &included(directory, &manifest)?)?)?;
    Ok(format!("packed {} {} into {}", manifest.name, manifest.version, out.display()))
}

fn read_manifest(path: &Path) -> Result<(Manifest, String), Error> {
    let text = read_text(path, MAX_MANIFEST_BYTES)?;
    // Normalise the text, so that a checkout with other line endings gives the same digest.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let bad = |why| Error::usage(Code::Manifest, format!("{}: {why}", path.display()).trim_end());
    Ok((text.parse().map_err(bad)?, text))
}

/// Returns the text of the WIT packages in `deps`, beside the file of the project's world.
fn vendored_wit(world: &Path) -> Vec<String> {
    let entries =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    entries(world.with_file_name("deps")).flat_map(entries).flat_map(fs::read_to_string).collect()
}

fn included(directory: &Path, manifest: &Manifest) -> Result<Files, Error> {
    let failed = |cause| Error::failed(Code::File, format!("cannot include {cause}"));
    cas_signing::read_included(directory, &manifest.include).map_err(failed)
}

fn pack(input: &Path, manifest: &str, files: &Files) -> Result<Vec<u8>, Error> {
    pack_code(read_bytes(input, MAX_PACKAGE_BYTES)?, input, manifest, files)
}

/// Packs a component or a module. An error names `input` as the place that it came from.
fn pack_code(
    mut bytes: Vec<u8>,
    input: &Path,
    manifest: &str,
    files: &Files,
) -> Result<Vec<u8>, Error> {
    let refused =
        |why: String| Error::refused(Code::Package, format!("{}: {why}", input.display()));
    if Parser::is_core_wasm(&bytes) {
        bytes = adapt(&bytes)
            .map_err(|why| refused(format!("it is no WASI preview 1 module: {why}")))?;
    }
    let package =
        cas_signing::pack_with(&bytes, manifest, files).map_err(|why| refused(why.to_string()))?;
    let found = cas_signing::inspect(&package).map_err(|why| refused(why.to_string()))?;
    cas_runtime::interfaces::check(&found.manifest, &found.interfaces).map(|()| package)
}

/// Converts a WASI preview 1 module to a component: a command if it exports `_start`, and otherwise
/// a reactor whose interface is its embedded WIT.
fn adapt(module: &[u8]) -> Result<Vec<u8>, String> {
    let is_program = Parser::new(0).parse_all(module).map_while(Result::ok).any(|payload| {
        let Payload::ExportSection(exports) = payload else { return false };
        exports.into_iter().map_while(Result::ok).any(|export| export.name == "_start")
    });
    let adapter = if is_program { COMMAND_ADAPTER } else { REACTOR_ADAPTER };
    let encoder = wit_component::ComponentEncoder::default().validate(true).module(module);
    let encoded = encoder.and_then(|encoder| encoder.adapter(PREVIEW_1, adapter)?.encode());
    encoded.map_err(|why| format!("{why:#}"))
}
