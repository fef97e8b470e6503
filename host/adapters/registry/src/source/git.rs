//! The folder or Git repository that something is imported from.

use std::{
    fmt,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use cas_api::{Code, Error, Progress, Update};
use cas_os::paths::RealPath;
use tempfile::TempDir;
use tokio::process::Command;
use url::Url;

use super::{Source, record};
use crate::PluginRegistry;

pub const PREFIX: &str = "import:";
const LONGEST_FETCH: Duration = Duration::from_secs(600);

/// Its text form is `LOCATION`, `LOCATION#PLUGIN`, `LOCATION#@REF` or `LOCATION#PLUGIN@REF`.
#[derive(Clone)]
pub struct Import {
    /// An absolute path, or a repository's address.
    pub location: String,
    /// The plugin to take, if the location is a marketplace.
    pub pick: Option<String>,
    /// A branch, a tag or a commit.
    pub reference: Option<String>,
}

/// An import's files on this machine. A fetched copy is deleted when this is dropped.
pub struct Checkout {
    pub folder: PathBuf,
    pub commit: Option<String>,
    _copy: Option<TempDir>,
}

impl Import {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let bad = |why: String| Error::usage(Code::Source, why);
        let split = text.rsplit_once('#').filter(|_| !Path::new(text).exists());
        let (location, rest) = split.unwrap_or((text, ""));
        let (pick, reference) = rest.split_once('@').unwrap_or((rest, ""));
        let given = |text: &str| Some(text.to_owned()).filter(|it| !it.is_empty());
        let mut import =
            Self { location: location.into(), pick: given(pick), reference: given(reference) };
        if Url::parse(location).is_ok_and(|url| url.password().is_some()) {
            return Err(bad("the address has a password in it".into())
                .hint("Let Git's credential helper give it."));
        } else if !import.is_repository() {
            let path = std::path::absolute(location).map_err(|cause| bad(cause.to_string()))?;
            import.location = path.real_path().unwrap_or(path).to_string_lossy().into();
        }
        Ok(import)
    }

    fn is_repository(&self) -> bool {
        let is_like_scp =
            self.location.split('/').next().is_some_and(|it| it.contains('@') && it.contains(':'));
        self.location.contains("://") || is_like_scp
    }

    /// Whether it is on this machine, and so may lead to other places here.
    pub(crate) fn is_local(&self) -> bool {
        !self.is_repository() || self.location.starts_with("file://")
    }

    /// Returns the last name of the location, which names what has no name of its own.
    pub(crate) fn name(&self) -> &str {
        let last = self.location.trim_end_matches('/').rsplit(['/', '\\', ':']).next();
        last.unwrap_or_default().trim_end_matches(".git")
    }

    pub(crate) async fn check_out(&self, registry: &PluginRegistry) -> Result<Checkout, Error> {
        Source::Import(self.clone()).admit(registry)?;
        let location = &*self.location;
        if !self.is_repository() && self.reference.is_none() {
            let missing = Error::usage(Code::Source, format!("there is no folder {location}"))
                .hint("For a Git repository, give its whole address, such as https://HOST/OWNER/NAME.");
            let checkout = Checkout { folder: location.into(), commit: None, _copy: None };
            return checkout.folder.is_dir().then_some(checkout).ok_or(missing);
        }
        if !self.is_local() {
            let origin =
                Url::parse(location).ok().map(|url| url.origin()).filter(|it| it.is_tuple());
            record(
                registry.guard(),
                "GET",
                &origin.map_or(location.into(), |it| it.ascii_serialization()),
                0,
            )?;
        }
        let unwritable =
            |cause| Error::failed(Code::File, format!("cannot make a temporary folder: {cause}"));
        let copy = tempfile::Builder::new().prefix("cas-import-").tempdir().map_err(unwritable)?;
        let folder = copy.path().real_path().map_err(unwritable)?;
        let report = |finished| {
            (registry.options.report)(Update::Progress(Progress::waiting(
                format!("fetching {location}"),
                finished,
            )))
        };
        report(false);
        let commit = self.fetch_into(&folder).await;
        report(true);
        let failed = |why| Error::failed(Code::Download, format!("cannot fetch {location}: {why}"));
        Ok(Checkout { commit: Some(commit.map_err(failed)?), folder, _copy: Some(copy) })
    }

    /// Fetches one commit with the user's Git, which has their credentials and proxy. Returns its id.
    async fn fetch_into(&self, folder: &Path) -> Result<String, String> {
        let reference = self.reference.as_deref().unwrap_or("HEAD");
        git(folder, &["init", "--quiet", "--template="]).await?;
        git(
            folder,
            &["fetch", "--quiet", "--depth=1", "--no-tags", "--", &self.location, reference],
        )
        .await?;
        // The files must be the same bytes on every machine, and no filter or hook may run on them.
        let attributes = folder.join(".git/info/attributes");
        cas_os::files::write_new(&attributes, b"* -text -filter -ident\n", 0o644)
            .map_err(|it| it.to_string())?;
        git(folder, &["-c", "core.hooksPath=.git/none", "checkout", "--quiet", "FETCH_HEAD"])
            .await?;
        git(folder, &["rev-parse", "HEAD"]).await
    }
}

async fn git(folder: &Path, args: &[&str]) -> Result<String, String> {
    let mut command = Command::new("git");
    command.args(args).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    command.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:file").env("GIT_TERMINAL_PROMPT", "0");
    // Inside a Git hook, these would lead to the user's own repository.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    let output = tokio::time::timeout(LONGEST_FETCH, command.output()).await;
    let output = output
        .map_err(|_| "it takes too long")?
        .map_err(|cause| format!("git does not start: {cause}"))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", self.location)?;
        if self.pick.is_some() || self.reference.is_some() {
            write!(f, "#{}", self.pick.as_deref().unwrap_or_default())?;
        }
        self.reference.iter().try_for_each(|reference| write!(f, "@{reference}"))
    }
}
