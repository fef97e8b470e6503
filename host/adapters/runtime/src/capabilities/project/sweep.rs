//! Checks the project after a program has run, and disables anything dangerous that it created.
//! This is needed because a mount can protect only a path that already exists.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use cas_os::{
    access,
    folder::{Folder, pinned},
    paths,
    write_log::Written,
};
use cas_policy::disk::resolve;

use super::{
    git::{controls, hooks, layout::Checkout, programs, settings},
    survey::{Found, ProjectAccess, ProjectSnapshot, controls_of, identity},
    watch::RunKind,
};

/// The result of a sweep.
pub struct SweepResult {
    /// Says what was done with each file that could act outside the sandbox or expose a secret.
    pub planted: Vec<String>,
    pub checkouts: Vec<Checkout>,
}

/// Returns the first unused path `PREFIX-N-NAME` in the same folder as `path`.
fn free_name(path: &Path, prefix: &str) -> PathBuf {
    let name = path.file_name().unwrap_or_default().display().to_string();
    let mut names = (1..).map(|number| path.with_file_name(format!("{prefix}-{number}-{name}")));
    names.find(|it| it.symlink_metadata().is_err()).unwrap_or_default()
}

impl ProjectAccess {
    /// Disables what was planted since `known`. `written` lists the program's writes, if tracked.
    pub fn sweep(
        &self,
        known: &ProjectSnapshot,
        written: Option<&Written>,
        kind: RunKind,
    ) -> SweepResult {
        let moved = known.movable.iter().filter_map(|it| self.keep_hidden(it));
        let mut swept =
            Vec::from_iter(moved.chain(known.links.iter().filter_map(|it| self.keep_link(it))));
        let Found { stores, checkouts, personal, closed, .. } = self.walk(&self.root, false);

        let is_known = |it: &&Checkout| known.checkouts.iter().any(|known| known.top == it.top);
        let added = checkouts.iter().filter(|it| !is_known(it));
        let mut programs = known.programs.clone();
        programs.extend(added.flat_map(|it| programs::of(it, &self.root, &self.home)));
        let is_new = |path: &PathBuf| !known.controls.contains(&identity(path));
        let (new, old): (Vec<_>, Vec<_>) =
            controls_of(&stores, &programs).into_iter().partition(is_new);
        // A job may run for hours, while the user clones, configures and rebases.
        let is_suspect = |path: &PathBuf| {
            let log = written.filter(|_| kind == RunKind::Job);
            log.is_none_or(|log| self.may_be_by_job(path, known, &stores, log))
        };
        let new = Vec::from_iter(new.into_iter().filter(is_suspect));
        let is_copy = |path: &PathBuf| hooks::is_copy(path, &old, &self.home);
        for path in
            new.iter().filter(|it| !controls::is_harmless(it, &stores, &self.root) && !is_copy(it))
        {
            let harmless = controls::settings(path).map(|text| controls::harmless_part(&text));
            swept.push(self.replace(path, harmless.as_deref(), "its harmless settings are kept"));
        }
        let steps = stores.iter().flat_map(|store| controls::pending_steps(store));
        let steps =
            steps.filter(|(_, lines)| lines.iter().any(|it| !known.pending_steps.contains(it)));
        let others =
            steps.map(|(file, _)| file).chain(personal.into_iter().chain(closed).filter(is_new));
        swept.extend(others.filter(is_suspect).map(|path| self.disable(&path)));

        // When the user saves a configuration file it loses its mount, and becomes writable.
        for path in old.iter().filter(|path| written.is_none_or(|it| it.covers(path))) {
            if let Some(before) = known.settings.get(&identity(path))
                && !controls::settings(path).is_some_and(|now| settings::adds_nothing(before, &now))
            {
                swept.push(self.replace(path, Some(before), "its earlier text is back"));
            }
        }
        for checkout in &checkouts {
            swept.extend(controls::remove_remotes_into(checkout, &self.protected));
        }
        SweepResult { planted: swept, checkouts }
    }

    /// Whether a job's writes can have made `path`, or have given it its meaning to Git.
    fn may_be_by_job(
        &self,
        path: &Path,
        known: &ProjectSnapshot,
        stores: &[PathBuf],
        written: &Written,
    ) -> bool {
        let mut read_only = known.checkouts.iter().flat_map(|it| [&it.own, &it.common]);
        let mut folders = path.ancestors().take_while(|it| *it != self.root);
        !read_only.any(|store| path.starts_with(store))
            && (resolve(path) != path
                || folders.any(|it| written.covers(it))
                || stores.iter().any(|it| path.starts_with(it) && written.reaches_into(it)))
    }

    /// Moves a secret file back if its folder was moved to where the next survey would not look.
    fn keep_hidden(&self, (old, file): &(PathBuf, File)) -> Option<String> {
        let now = pinned(file, old).read_link().ok().filter(|now| now != old && now.exists())?;
        let mut folders = now.strip_prefix(self.top()).ok()?.parent()?.iter();
        let is_unsearched = |name| self.unsearched.iter().any(|it| name == it.as_str());
        folders.any(|name| controls::is_marker(name) || is_unsearched(name)).then_some(())?;
        let aside = free_name(&self.root.join("secret"), "moved").join(old.file_name()?);
        let move_to = |place: &Path| {
            let (from, name) = Folder::holding(&now, false)?;
            let (to, _) = Folder::holding(place, true)?;
            from.link_to(name, &to, name)?;
            from.remove(name).map(|()| self.near(place))
        };
        let file = self.near(&now);
        Some(match move_to(old).or_else(|_| move_to(&aside)) {
            Ok(place) => format!("{file} would no longer be hidden, and is now {place}"),
            Err(cause) => format!("{file} IS NO LONGER HIDDEN, and cannot be moved: {cause}"),
        })
    }

    /// Restores a symlink whose name is the only sign that its target is secret.
    fn keep_link(&self, (link, target, real): &(PathBuf, PathBuf, PathBuf)) -> Option<String> {
        (resolve(link) != *real && real.exists()).then_some(())?;
        let restore = || {
            let (folder, name) = Folder::holding(link, true)?;
            let other = free_name(link, "disabled");
            let _ = folder.move_to(name, &folder, other.file_name().unwrap_or_default());
            let is_same = resolve(&link.with_file_name(target)) == *real;
            folder.make_link(name, if is_same { target } else { real }.as_os_str())
        };
        let outcome = restore()
            .map_or_else(|cause| format!("CANNOT BE MADE AGAIN: {cause}"), |()| "is back".into());
        let (link, real) = (self.near(link), self.near(real));
        Some(format!("the link {link}, which keeps {real} hidden, {outcome}"))
    }

    fn near(&self, path: &Path) -> String {
        paths::relative(path, &self.root)
    }

    /// Disables a file by renaming it, and writes `text`, if given, in its place.
    fn replace(&self, path: &Path, text: Option<&str>, remark: &str) -> String {
        let write =
            |text: &str| -> io::Result<()> { File::create_new(path)?.write_all(text.as_bytes()) };
        let renamed = self.disable(path);
        let is_written = text.is_some_and(|text| write(text).is_ok());
        if is_written { format!("{renamed}, and {remark}") } else { renamed }
    }

    fn disable(&self, path: &Path) -> String {
        // Resolve the folder first: a symlink in the path may lead to the user's own files.
        let (folder, free) = (resolve(path.parent().unwrap_or(path)), free_name(path, "disabled"));
        let store = self.checkout.iter().map(|checkout| &checkout.common);
        if !store.chain([&self.root]).any(|place| folder.starts_with(place)) {
            return format!("{} LEADS OUT OF THE PROJECT, and was left", self.near(path));
        }
        // The command may have removed the permission that renaming needs.
        if let Some(mode) = folder.metadata().ok().and_then(|it| access::mode(&it)) {
            let _ = access::set_mode(&folder, mode | 0o700);
        }
        match fs::rename(path, &free) {
            Ok(()) => format!("{} is now {}", self.near(path), self.near(&free)),
            Err(cause) => format!("{} COULD NOT BE RENAMED: {cause}", self.near(path)),
        }
    }
}
