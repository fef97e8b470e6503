//! What plugins bring to the agent's project: the files that they lend, and their MCP servers.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Component, Path, PathBuf},
};

use cas_api::{Error, Server};
use cas_os::{access, paths::RealPath};
use cas_ports::LentPath;
use cas_signing::{Digest, Files, PACKAGE_FOLDER, Right, ServerEntry};

use crate::{Entry, PluginRegistry, PluginSet, disk};

/// In a server's `command` and `env`, this stands for the folder with the plugin's included files.
const PACKAGE_PLACEHOLDER: &str = "{package}";

impl PluginRegistry {
    pub(crate) fn unpacked_folder(&self, digest: Digest) -> PathBuf {
        self.directory().join(format!("unpacked/{digest}"))
    }
}

/// Writes the files into a new folder, which appears whole or not at all.
fn unpack(files: &Files, folder: &Path) -> io::Result<()> {
    let all = folder.parent().unwrap_or(folder);
    fs::create_dir_all(all)?;
    let new = tempfile::tempdir_in(all)?;
    for (name, content) in files {
        if !Path::new(name).components().all(|step| matches!(step, Component::Normal(_))) {
            return Err(io::Error::other(format!("the package's file {name:?} leads out of it")));
        }
        let path = new.path().join(name);
        path.parent().into_iter().try_for_each(fs::create_dir_all)?;
        fs::write(&path, content)?;
        // A package keeps no modes, and any of its files may be a script.
        access::set_mode(&path, 0o755)?;
    }
    // Another process may have been quicker.
    fs::rename(new.path(), folder)
        .or_else(|cause| if folder.is_dir() { Ok(()) } else { Err(cause) })
}

impl PluginSet {
    fn lends_its_package(&self, entry: &Entry) -> bool {
        entry.release().is_some() && self.may(entry, &Right::Lend(PACKAGE_FOLDER.into()))
    }

    /// Returns the folder with a plugin's included files, if it lends them. It unpacks them at first use.
    fn package_folder(&self, entry: &Entry) -> Option<PathBuf> {
        let digest = entry.release().filter(|_| self.lends_its_package(entry))?.digest;
        let folder = self.registry.unpacked_folder(digest);
        let make = || -> Result<(), Error> {
            unpack(&self.code(entry)?.verified_files()?, &folder).map_err(disk::unwritable(&folder))
        };
        if !folder.is_dir()
            && let Err(error) = make()
        {
            self.registry
                .notice(format!("The agent goes without the files of {}: {error}", entry.name));
        }
        folder.real_path().ok()
    }

    pub(crate) fn list_lent(&self) -> Vec<LentPath> {
        let (places, mut all) = (&self.registry.runtime().options().places, Vec::new());
        for entry in self.packages() {
            let lent = |(path, real), is_package| LentPath {
                plugin: entry.name.clone(),
                path,
                real,
                is_package,
            };
            let names = entry.manifest().into_iter().flat_map(|it| &it.capabilities.lend);
            for name in names.filter(|&name| self.may(entry, &Right::Lend(name.clone()))) {
                match name == PACKAGE_FOLDER {
                    true => all
                        .extend(self.package_folder(entry).map(|it| lent((it.clone(), it), true))),
                    false => all.extend(
                        places.lent(name, &self.policy).into_iter().map(|it| lent(it, false)),
                    ),
                }
            }
        }
        all
    }

    /// Whether an entry of `needs-files` exists. A relative one is looked for in `directory`, and above
    /// it if that is in a repository.
    pub(crate) fn finds(&self, path: &str, directory: &Path) -> bool {
        let places = &self.registry.runtime().options().places;
        if path == PACKAGE_FOLDER {
            return self.packages().iter().any(|entry| self.lends_its_package(entry));
        } else if path.starts_with(['~', '$']) {
            return places.expand(path, directory).exists();
        }
        let above = directory.ancestors().position(|folder| folder.join(".git").exists());
        directory.ancestors().take(above.unwrap_or(0) + 1).any(|folder| folder.join(path).exists())
    }

    /// Returns the plugins' MCP servers for the project at `root`. One whose name is taken gets its
    /// plugin's name before it.
    pub fn servers(&self, root: &Path) -> BTreeMap<String, Server> {
        let mut all = BTreeMap::new();
        for entry in self.packages() {
            let Some(manifest) = entry.manifest() else { continue };
            let is_here = manifest.directory.iter().all(|own| root.starts_with(own));
            for own in manifest.servers.iter().filter(|it| is_here && self.may(entry, &it.right()))
            {
                let is_taken = all.contains_key(&own.name);
                let prefix =
                    if is_taken { format!("{}-", manifest.name.short()) } else { String::new() };
                all.insert(prefix + &own.name, self.server(entry, own));
            }
        }
        all
    }

    /// Fails if the plugin that brings `server` has been revoked or forbidden since this set was made.
    pub fn check_owner(&self, server: &Server) -> Result<(), Error> {
        let brings = |entry: &&Entry| {
            let mut servers = entry.manifest().into_iter().flat_map(|it| &it.servers);
            servers.any(|own| self.may(entry, &own.right()) && self.server(entry, own) == *server)
        };
        let owner =
            self.packages().iter().find(brings).map(|entry| self.plugin(entry)).transpose()?;
        owner.and_then(|plugin| plugin.permissions().withdrawal()).map_or(Ok(()), Err)
    }

    /// Converts a manifest's server, and leaves out what it has not been granted.
    fn server(&self, entry: &Entry, own: &ServerEntry) -> Server {
        let package = self.package_folder(entry).unwrap_or_default();
        let expand = |text: &String| text.replace(PACKAGE_PLACEHOLDER, &package.to_string_lossy());
        let has_secret = own.secret_right().is_some_and(|right| self.may(entry, &right));
        let is_granted = |name: &&String| self.may(entry, &Right::Variable((*name).clone()));
        Server {
            url: own.url.as_ref().map(ToString::to_string),
            secret: own.secret.clone().filter(|_| has_secret),
            header: own.header.clone().filter(|_| has_secret),
            headers: own.headers.clone(),
            command: own.command.iter().map(expand).collect(),
            env: own.env.iter().map(|(name, value)| (name.clone(), expand(value))).collect(),
            variables: own.variables.iter().filter(is_granted).cloned().collect(),
            network: own.network && self.may(entry, &Right::ServerNetwork(own.name.clone())),
            ..Server::default()
        }
    }
}
