//! `cas plugin dev`: rebuilds a project whenever it changes, and makes the build available to all
//! of this user's cas processes while the command runs.

use std::{
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, SystemTime},
};

use cas_api::{Error, Progress, SessionChoice, Update};
use cas_os::process::interruption;
use cas_registry::{ConsentPrompt, Development};

use super::{Terminal, project::Project};
use crate::{
    commands::workbench,
    wiring::{Reporter, Setup, absolute},
};

/// The first notice waits this long, so that it appears in the workbench and not before it.
const NOTICE_DELAY: Duration = Duration::from_millis(250);

/// A consent prompt that only shows notices. It cannot ask, since the workbench has the terminal.
struct NonInteractiveUser(Reporter);

impl ConsentPrompt for NonInteractiveUser {
    fn tell(&self, text: &str) {
        self.0.send(Update::Notice { text: text.to_owned() });
    }

    fn confirm(&self, _: &str) -> Option<bool> {
        None
    }
}

pub async fn run(
    setup: Setup,
    directory: &Path,
    yes: bool,
    no_tui: bool,
    session: SessionChoice,
) -> Result<ExitCode, Error> {
    let with_tui = !no_tui && io::stdin().is_terminal() && io::stdout().is_terminal();
    let (directory, mut development) = (absolute(directory)?, setup.registry.develop()?);
    let project = Project::open(&directory)?;
    let mut sources = Sources::default();
    sources.changed(&directory);
    let name = development
        .offer(&project.build(&setup.registry, false).await?, &directory, yes, &Terminal)
        .await?;

    let onlooker = NonInteractiveUser(setup.reporter.clone());
    let watching = tokio::spawn(async move {
        tokio::time::sleep(NOTICE_DELAY).await;
        onlooker
            .tell(&format!("{name} is live; saving a file in {} rebuilds it", directory.display()));
        let mut watch = cas_os::watch::FileWatch::default();
        loop {
            if sources.changed(&directory) {
                let rebuilt = rebuild(&mut development, &directory, yes, with_tui, &onlooker).await;
                let failed = |error: Error| format!("{error}\nThe last good build stays live.");
                onlooker.tell(&rebuilt.unwrap_or_else(failed));
            }
            watch.changed(&sources.watched, false).await;
        }
    });
    let status = if with_tui {
        // Do not attach to a backend, because builds report to this process's own engine.
        let mut setup = setup;
        setup.is_alone = true;
        workbench::run(setup, session, Default::default()).await
    } else {
        interruption().await;
        Ok(ExitCode::SUCCESS)
    };
    watching.abort();
    let _ = watching.await;
    status
}

async fn rebuild(
    development: &mut Development,
    directory: &Path,
    yes: bool,
    quiet: bool,
    onlooker: &NonInteractiveUser,
) -> Result<String, Error> {
    let project = Project::open(directory)?;
    let report = |finished| {
        if quiet {
            let label = format!("building {}", project.manifest.name);
            onlooker.0.send(Update::Progress(Progress::waiting(label, finished)));
        }
    };
    report(false);
    let package = project.build(development.registry(), quiet).await;
    report(true);
    Ok(format!("rebuilt {}", development.offer(&package?, directory, yes, onlooker).await?))
}

/// Detects changes in a build's inputs: every file that git would not ignore or, with no build
/// command, the manifest and the prebuilt module.
#[derive(Default)]
struct Sources {
    stamps: Vec<(PathBuf, Option<(u64, SystemTime)>)>,
    checksum: u32,
    /// The inputs and the folders in which a new one could appear.
    watched: Vec<PathBuf>,
}

impl Sources {
    fn changed(&mut self, directory: &Path) -> bool {
        self.watched = match Project::open(directory) {
            Ok(project) if project.manifest.build.command.is_none() => vec![project.output()],
            _ => {
                let walk =
                    ignore::WalkBuilder::new(directory).require_git(false).parents(false).build();
                let paths = walk.flatten().map(ignore::DirEntry::into_path);
                paths.filter(|path| path.extension().is_none_or(|it| it != "wasm")).collect()
            }
        };
        self.watched.push(directory.join("plugin.toml"));
        self.watched.sort();
        let files = self.watched.iter().filter(|path| !path.is_dir());
        let stamp =
            |path: &Path| fs::metadata(path).and_then(|it| Ok((it.len(), it.modified()?))).ok();
        let stamps: Vec<_> = files.map(|path| (path.clone(), stamp(path))).collect();
        if stamps == self.stamps {
            return false;
        }
        // Compare contents too, so that a build that rewrites a lock file does not start another.
        let mut hasher = crc32fast::Hasher::new();
        for (path, _) in &stamps {
            hasher.update(path.as_os_str().as_encoded_bytes());
            let content = cas_os::files::read(path.as_ref(), cas_signing::MAX_PACKAGE_BYTES);
            hasher.update(&content.unwrap_or_default());
        }
        self.stamps = stamps;
        std::mem::replace(&mut self.checksum, hasher.finalize()) != self.checksum
    }
}
