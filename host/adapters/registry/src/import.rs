//! Makes a package of another tool's plugin. A hook on `import` knows the format and says what goes into
//! the package. This module fetches, reads and signs.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use cas_api::{Code, Error, Server};
use cas_os::paths::RealPath;
use cas_ports::{Catalog, HookCall, HostLink};
use cas_signing::{Files, MAX_PACKAGE_BYTES, MOST_FILES, PluginName, SigningKey};
use cas_text::secrets::is_secret;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Import, PluginSet, disk, source::Fetched};

/// The publisher of what this user imports.
pub const PUBLISHER: &str = cas_policy::IMPORT_PUBLISHER;
const MOST_REDIRECTS: usize = 3;
const DEEPEST_FOLDER: usize = 64;

/// The `import` field of a verdict. `docs/reference/hooks.md` documents it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
enum Answer {
    Package(Recipe),
    Elsewhere { url: Option<String>, reference: Option<String>, path: String, entry: Value },
    Plugins(Vec<Offered>),
    Servers(FoundServers),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recipe {
    name: String,
    /// The rest of the manifest, as JSON.
    manifest: toml::Table,
    /// The bundled plugin whose code the package gets.
    code: Option<String>,
    include: Vec<String>,
    added: BTreeMap<String, String>,
    notes: Vec<String>,
}

/// One plugin of a marketplace.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Offered {
    pub name: String,
    pub version: semver::Version,
    pub description: String,
}

/// The MCP servers in other tools' configuration, and a note for each that cannot be taken over.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FoundServers {
    pub servers: BTreeMap<String, Server>,
    pub notes: Vec<String>,
}

/// A signed package, with what the user should know of it.
pub struct Imported {
    pub bytes: Vec<u8>,
    pub notes: Vec<String>,
    pinned: Option<String>,
}

fn unfit(why: impl std::fmt::Display) -> Error {
    Error::refused(Code::Package, format!("it cannot be imported: {why}"))
}

/// Returns the real path of `path` under `folder`, unless it is missing or leads out of `top`.
fn inside(top: &Path, folder: &Path, path: &str) -> Option<PathBuf> {
    folder.join(path).real_path().ok().filter(|real| real.starts_with(top))
}

impl PluginSet {
    /// Lists the plugins of a marketplace, or returns `None` if it is not one.
    pub async fn marketplace(&self, import: &Import) -> Result<Option<Vec<Offered>>, Error> {
        let checkout = import.check_out(&self.registry).await?;
        let fields = json!({ "name": import.name(), "listing": true });
        Ok(match self.ask_importers(&checkout.folder, fields).await? {
            Some(Answer::Plugins(all)) => Some(all),
            _ => None,
        })
    }

    /// Finds the servers in one `file` of `folder`, or else in the files where other tools keep them.
    pub async fn foreign_servers(
        &self,
        folder: &Path,
        file: Option<&str>,
    ) -> Result<FoundServers, Error> {
        Ok(
            match self
                .ask_importers(folder, json!({ "name": "", "servers": true, "pick": file }))
                .await?
            {
                Some(Answer::Servers(found)) => found,
                _ => FoundServers::default(),
            },
        )
    }

    /// Makes a package, and signs it with `key`. Its name is `imported/NAME` unless one is given.
    pub async fn import(
        &self,
        import: &Import,
        key: &SigningKey,
        name: Option<&PluginName>,
    ) -> Result<Imported, Error> {
        self.registry.host_permissions().current()?.check(&cas_policy::Effect::Import)?;
        let mut checkout = import.check_out(&self.registry).await?;
        let pinned = checkout
            .commit
            .clone()
            .map(|it| Import { reference: Some(it), ..import.clone() }.to_string());
        let (mut folder, mut is_local) = (checkout.folder.clone(), import.is_local());
        let mut fields =
            json!({ "name": import.name(), "pick": import.pick, "in_place": pinned.is_none() });
        for _ in 0..=MOST_REDIRECTS {
            let nothing = || unfit("it has no plugin, skill, command, agent, hook or MCP server");
            match self.ask_importers(&folder, fields.clone()).await?.ok_or_else(nothing)? {
                Answer::Package(recipe) => {
                    let (package, mut notes) =
                        self.pack(recipe, (&checkout.folder, &folder), name)?;
                    notes.extend(
                        checkout.commit.map(|it| format!("It is pinned to the commit {it}.")),
                    );
                    return Ok(Imported {
                        bytes: cas_signing::sign(&package, key).map_err(unfit)?,
                        notes,
                        pinned,
                    });
                }
                Answer::Plugins(all) => {
                    let names = Vec::from_iter(all.iter().map(|it| &*it.name)).join(", ");
                    let why =
                        format!("{} is a marketplace of {} plugins", import.location, all.len());
                    return Err(Error::usage(Code::Source, why)
                        .hint(format!("Add #NAME to pick one, or --all: {names}")));
                }
                Answer::Servers(_) => return Err(nothing()),
                Answer::Elsewhere { url, reference, path, entry } => {
                    if let Some(location) = url {
                        let next = Import { reference, ..Import::parse(&location)? };
                        let is_secure = !next.is_local() && !next.location.starts_with("http://");
                        if !is_secure && !is_local {
                            return Err(unfit(format!(
                                "it leads to {location}, which is no https or ssh address"
                            )));
                        }
                        (checkout, is_local) =
                            (next.check_out(&self.registry).await?, next.is_local());
                        folder = checkout.folder.clone();
                    }
                    let missing = || unfit(format!("it has no folder {path:?}"));
                    folder = inside(&checkout.folder, &folder, &path).ok_or_else(missing)?;
                    fields = json!({ "name": import.name(), "entry": entry });
                }
            }
        }
        Err(unfit("it leads from one marketplace to another too often"))
    }

    /// Imports with this user's own key, and trusts that key for what is imported.
    pub(crate) async fn import_for_install(
        &self,
        import: &Import,
    ) -> Result<(Fetched, Vec<String>), Error> {
        let key = self.registry.own_key("import-key.pem")?;
        let Imported { bytes, notes, pinned } = self.import(import, &key, None).await?;
        let is_trusted = |index: crate::index::Index| {
            index.publishers.publisher(PUBLISHER).is_some_and(|it| it.vouches_for(&key.public()))
        };
        if !is_trusted(self.registry.index()?) {
            self.registry.trust(PUBLISHER, key.public())?;
        }
        Ok((Fetched { bytes, pinned }, notes))
    }

    /// Returns the answer of the first hook that knows what is in `folder`.
    async fn ask_importers(
        &self,
        folder: &Path,
        mut fields: Value,
    ) -> Result<Option<Answer>, Error> {
        (fields["event"], fields["session"]) = ("import".into(), "".into());
        fields["directory"] = folder.to_string_lossy().into();
        let hooks = Vec::from_iter(
            self.hooks().await.iter().filter(|it| it.event == "import" && it.steers),
        );
        if hooks.is_empty() {
            return Err(Error::usage(Code::NotSetUp, "no plugin that imports is enabled")
                .hint("`cas plugin enable cas/import` turns one on."));
        }
        for hook in hooks {
            // There is no session, so every request to one is cancelled.
            let requests = tokio::sync::mpsc::unbounded_channel().0;
            let link = HostLink {
                requests,
                instances: None,
                is_nested: false,
                directory: folder.into(),
                project: None,
            };
            let call = HookCall { hook, event: &fields.to_string(), free_tokens: 0 };
            let mut verdict = self.handler(&hook.plugin).await?.hook(call, link).await?;
            if let Some(answer) = verdict.remove("import") {
                return serde_json::from_value(answer).map_err(unfit);
            }
        }
        Ok(None)
    }

    fn pack(
        &self,
        recipe: Recipe,
        (top, folder): (&Path, &Path),
        name: Option<&PluginName>,
    ) -> Result<(Vec<u8>, Vec<String>), Error> {
        let Recipe { name: own, mut manifest, code, include, added, mut notes } = recipe;
        let name = name.map_or(format!("{PUBLISHER}/{own}"), PluginName::to_string);
        manifest.insert("name".into(), name.into());
        let mut files = read_included(top, folder, include, &mut notes)?;
        files.extend(added.into_iter().map(|(path, text)| (path, text.into_bytes())));
        let component = match code {
            None => cas_signing::empty_component(),
            Some(name) => {
                let bundle =
                    self.registry.bundles().iter().find(|it| it.manifest.name.as_str() == name);
                let bundle =
                    bundle.ok_or_else(|| unfit(format!("{name} is not a bundled plugin")))?;
                cas_signing::unpacked_component(bundle.bytes).map_err(unfit)?.to_vec()
            }
        };
        Ok((
            cas_signing::pack_with(&component, &manifest.to_string(), &files).map_err(unfit)?,
            notes,
        ))
    }
}

/// Reads the files and folders that `include` names. What has to be left out gets a note.
fn read_included(
    top: &Path,
    folder: &Path,
    include: Vec<String>,
    notes: &mut Vec<String>,
) -> Result<Files, Error> {
    let (mut waiting, mut files) = (include, Files::new());
    let (mut bytes, mut entries) = (0, 0);
    while let Some(path) = waiting.pop() {
        let steps =
            Vec::from_iter(Path::new(&path).components().filter(|it| *it != Component::CurDir));
        let name =
            Vec::from_iter(steps.iter().map(|it| it.as_os_str().to_string_lossy())).join("/");
        let is_plain = steps.len() <= DEEPEST_FOLDER
            && steps.iter().all(|it| matches!(it, Component::Normal(_)));
        // A link to a folder above it would never end.
        let is_loop = |real: &PathBuf| {
            folder.join(&name).is_symlink() && folder.join(&name).starts_with(real)
        };
        let real = inside(top, folder, &name)
            .filter(|real| is_plain && !is_loop(real) && !real.starts_with(top.join(".git")));
        entries += 1;
        if files.len() >= MOST_FILES || entries > 10 * MOST_FILES || bytes > MAX_PACKAGE_BYTES {
            return Err(unfit(format!(
                "a package holds at most {MOST_FILES} files and {} MiB",
                MAX_PACKAGE_BYTES >> 20
            )));
        }
        match real {
            Some(real) if real.is_dir() => {
                let inner = real
                    .read_dir()
                    .map_err(unfit)?
                    .flatten()
                    .map(|it| it.file_name().to_string_lossy().into_owned());
                waiting.extend(inner.filter(|it| it != ".git").map(|it| format!("./{name}/{it}")));
            }
            Some(real) if real.is_file() => {
                let content = disk::read_bytes(&real, MAX_PACKAGE_BYTES)?;
                bytes += content.len();
                match is_secret(&real, &content) {
                    true => notes.push(format!("Left out: {name}, which looks like a secret.")),
                    false => _ = files.insert(name, content),
                }
            }
            _ => notes.push(format!(
                "Left out: {name}, which is missing or leads out of what is imported."
            )),
        }
    }
    Ok(files)
}
