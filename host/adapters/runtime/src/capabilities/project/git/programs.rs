//! Finds the files outside a Git directory that its configuration makes Git run or include.

use std::path::{Path, PathBuf};

use cas_policy::disk::resolve;

use super::{
    config::{self, Entry},
    layout::Checkout,
    settings::adds_nothing,
    user,
};

/// The names of all hooks, from `githooks(5)`.
const HOOK_NAMES: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit \
    pre-merge-commit prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge \
    pre-push pre-receive update proc-receive post-receive post-update reference-transaction \
    push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman \
    post-index-change";

/// Settings whose value is a command that Git runs in the course of its usual work.
const COMMANDS: &str = "core.fsmonitor core.sshcommand core.editor core.pager core.askpass \
    sequence.editor filter.*.clean filter.*.smudge filter.*.process diff.external diff.*.command \
    diff.*.textconv merge.*.driver credential.helper credential.*.helper gpg.program \
    gpg.*.program hook.*.command";

pub fn hooks_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    HOOK_NAMES.split(' ').map(|name| folder.join(name))
}

/// Whether a tool regenerates this hooks folder at every install. Husky does so with `_`, whose
/// hooks only call the user's own hooks beside that folder.
pub fn is_generated(hooks: &Path) -> bool {
    hooks.ends_with("_")
}

/// Returns the checkout's own settings. It skips all-harmless files, to avoid starting Git.
pub fn local_entries(checkout: &Checkout, home: &Path) -> Vec<Entry> {
    let is_plain = |file: &PathBuf| {
        cas_os::files::read_text(file, config::MOST_BYTES).is_ok_and(|it| adds_nothing("", &it))
    };
    let files = Vec::from_iter(checkout.config_files().into_iter().filter(|it| !is_plain(it)));
    config::read_with_includes(&files, home)
}

/// Returns every folder that could be the checkout's `core.hooksPath`, under any `includeIf`.
pub fn hook_folders(checkout: &Checkout, home: &Path) -> Vec<PathBuf> {
    let entries = [user::entries(home), local_entries(checkout, home)].concat();
    let paths = entries.iter().filter(|entry| entry.key == "core.hookspath");
    paths.map(|entry| entry.path(&checkout.top, home).components().collect()).collect()
}

/// Lists what Git would run or include from `project` or the Git directory, existing or not.
pub fn of(checkout: &Checkout, project: &Path, home: &Path) -> Vec<PathBuf> {
    let (mut all, mut folders) = (Vec::new(), hook_folders(checkout, home));
    let own_hooks = checkout.common.join("hooks");
    folders.extend(own_hooks.is_symlink().then(|| resolve(&own_hooks)));
    for folder in &folders {
        let whole = folder.parent().filter(|_| is_generated(folder)).unwrap_or(folder);
        match [project, &checkout.common].iter().any(|it| it.starts_with(resolve(whole))) {
            true => all.extend(hooks_in(whole)),
            false => all.push(whole.to_owned()),
        }
    }
    // A hook is often a symlink to a script in the project.
    let listed =
        folders.iter().chain([&own_hooks]).flat_map(|it| it.read_dir()).flatten().flatten();
    let links = listed.filter(|hook| hook.file_type().is_ok_and(|it| it.is_symlink()));
    let target = |link: PathBuf| Some(resolve(&link.with_file_name(link.read_link().ok()?)));
    all.extend(links.filter_map(|hook| target(hook.path())));

    for entry in [user::entries(home), local_entries(checkout, home)].concat() {
        if entry.is_include() {
            all.push(resolve(entry.value.as_ref()));
        } else if COMMANDS.split(' ').any(|kind| kind == entry.kind()) {
            let words = entry.value.split([' ', '"', '\'', '!']);
            let files = words.map(|word| (word, checkout.top.join(word).components().collect()));
            let is_file = |(word, file): &(&str, PathBuf)| {
                file.is_file() || (word.starts_with("./") && !file.is_dir())
            };
            all.extend(files.filter(is_file).map(|(_, file)| file));
        }
    }
    let is_inside = |path: &Path| {
        [project, &checkout.common].iter().any(|it| path.starts_with(it) && path != *it)
    };
    all.retain(|path| is_inside(&resolve(path)) || (path.is_symlink() && is_inside(path)));
    all
}

/// Whether Git, outside the sandbox, would later run or include the file at the path `real`.
pub fn is_one(real: &Path, project: &Path, home: &Path) -> bool {
    let checkouts = real.ancestors().skip(1).filter_map(Checkout::at);
    let mut programs = checkouts.flat_map(|checkout| of(&checkout, project, home));
    // The file system may ignore letter case.
    let folded = |path: &Path| PathBuf::from(path.as_os_str().to_ascii_lowercase());
    programs.any(|program| folded(real).starts_with(folded(&resolve(&program))))
}
