//! Lets a command reuse the user's package caches without changing them.
//!
//! Each cache is mounted as an overlay: the command reads the user's files, and its writes go to a layer
//! that belongs to the project. Nothing outside the sandbox ever reads that layer.

use std::{
    fs,
    path::{Path, PathBuf},
};

use cas_os::paths::RealPath;
use cas_ports::Launch;
use serde::{Deserialize, Serialize};

use crate::{Access, Options, Rules, paths, toolchain};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlay {
    /// Where the run sees the cache.
    #[serde(with = "paths")]
    pub target: PathBuf,
    /// The user's cache, unless they have none yet.
    #[serde(with = "paths")]
    pub lower: Option<PathBuf>,
    /// The project's layer.
    #[serde(with = "paths")]
    pub upper: PathBuf,
    /// The kernel's scratch folder, which each mount needs for itself, on the same disk as `upper`.
    #[serde(with = "paths")]
    pub work: PathBuf,
}

/// Plans the overlays of a run whose own cache is `cache`. A cache that cannot be set up is left out.
pub fn overlays(
    launch: &Launch,
    rules: &Rules,
    options: &Options,
    cache: &Path,
    scratch: &Path,
) -> Vec<Overlay> {
    // The layers lie beside the run's cache, since the run must not change them behind the mount.
    let layers = cache.with_extension("layers");
    let mut all = Vec::<Overlay>::new();
    let mut plan = |source: &String, place: &String| {
        let source = toolchain::expand(source, &options.home)?;
        // The cache need not exist yet, and neither need the folders above it.
        let real = source.ancestors().find_map(|existing| {
            let missing = source.strip_prefix(existing).ok()?;
            Some(existing.real_path().ok()?.components().chain(missing.components()).collect())
        });
        let real: PathBuf =
            real.filter(|real: &PathBuf| launch.permit.readable(real) == [real.clone()])?;
        let lower = real.is_dir().then(|| real.clone());
        let target = match place.strip_prefix("{cache}/") {
            Some(own) => lower.as_ref().and(cache.real_path().ok())?.join(own),
            None => real.clone(),
        };
        // A folder that commands can write in may have been replaced with a link to anywhere.
        let is_writable = |it: &Path| it.real_path().is_ok_and(|it| rules.at(&it) == Access::Write);
        let protected = options.protected.iter().chain(&launch.hidden).chain([&options.home]);
        let holds_more = protected.flat_map(|it| it.real_path()).any(|it| it.starts_with(&real));
        if source.ancestors().any(is_writable)
            || holds_more
            || all.iter().any(|it| it.target == target)
        {
            return None;
        }
        let upper = layers.join(real.to_string_lossy().replace('/', "%"));
        let work = layers.join(format!("{}-{}", scratch.file_name()?.display(), all.len()));
        fs::create_dir_all(&upper).ok()?;
        lower.iter().try_for_each(|_| fs::create_dir(&work)).ok()?;
        let work = layers.real_path().ok()?.join(work.file_name()?);
        all.push(Overlay { target, lower, upper: upper.real_path().ok()?, work });
        Some(())
    };
    for (source, place) in launch.project.iter().flat_map(|it| &it.package_caches) {
        plan(source, place);
    }
    all
}

/// Removes the scratch folders of a run's overlays when it is dropped.
pub struct WorkFolders(Vec<PathBuf>);

impl WorkFolders {
    pub fn of(rules: &Rules) -> Self {
        Self(rules.overlays.iter().map(|it| it.work.clone()).collect())
    }
}

impl Drop for WorkFolders {
    fn drop(&mut self) {
        for folder in &self.0 {
            // The kernel makes these with no permissions at all.
            for own in ["work", "work/incompat", "work/incompat/volatile"] {
                let _ = cas_os::access::set_mode(&folder.join(own), 0o700);
            }
            let _ = fs::remove_dir_all(folder);
        }
    }
}
