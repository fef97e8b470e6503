//! Tests undo and redo of every kind of file change, on a real disk and with the real Git.

#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "the helpers of a test may panic as well")]

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
};

use cas_checkpoint::{Checkpoints, Direction, Restored, Scope, Unkept};

/// A path's mode, symlink target and content.
type Entry = (u32, Option<PathBuf>, Option<Vec<u8>>);

struct Project {
    folder: tempfile::TempDir,
    checkpoints: Checkpoints,
    scope: Scope,
    turns: u64,
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let beneath = |path: PathBuf| match path.is_dir() && !path.is_symlink() {
        true => [files_under(&path), vec![path]].concat(),
        false => vec![path],
    };
    paths.flat_map(beneath).collect()
}

impl Project {
    fn new(set_up: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let scope = Scope {
            root,
            left_out: Vec::new(),
            build_folders: vec!["node_modules".into()],
            ignored_build_folders: vec!["target".into()],
            budget: 1 << 30,
        };
        let others = vec![folder.path().join("spill")];
        let checkpoints = Checkpoints::new(&folder.path().join("checkpoints"), others);
        let project = Self { folder, checkpoints, scope, turns: 0 };
        project.shell(set_up);
        project
    }

    fn shell(&self, script: &str) -> String {
        let mut shell = Command::new("bash");
        shell.args(["-ec", script]).current_dir(&self.scope.root).env("HOME", self.folder.path());
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "T").env(format!("GIT_{role}_EMAIL"), "t@t.test");
        }
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs `script` as the one command of a new turn, whose number it returns.
    fn turn(&mut self, script: &str) -> u64 {
        self.turns += 1;
        let record = self.checkpoints.record("s", self.turns).unwrap();
        let command = self.checkpoints.begin(&record, self.scope.clone()).unwrap();
        self.shell(script);
        self.checkpoints.finish(&record, command).unwrap();
        self.turns
    }

    /// Restores a turn, and returns the paths that were not restored cleanly.
    fn restore(&self, turn: u64, direction: Direction) -> Vec<(String, Restored)> {
        let changes = self.checkpoints.recorded("s", turn).unwrap().changes;
        let all = self.checkpoints.restore(changes, direction, &|_| Ok(())).unwrap().into_iter();
        let near =
            |path: PathBuf| path.strip_prefix(&self.scope.root).unwrap().display().to_string();
        let unclean = all.filter(|(_, it)| !matches!(it, Restored::Whole | Restored::Already));
        unclean.map(|(path, it)| (near(path), it)).collect()
    }

    fn undo(&self) -> Vec<(String, Restored)> {
        self.restore(self.turns, Direction::Undo)
    }

    fn state(&self) -> BTreeMap<PathBuf, Entry> {
        let describe = |path: PathBuf| {
            let (about, target) = (path.symlink_metadata().unwrap(), path.read_link().ok());
            let bytes = about.is_file().then(|| fs::read(&path).unwrap());
            (path, (about.mode(), target, bytes))
        };
        files_under(&self.scope.root).into_iter().map(describe).collect()
    }

    fn stored_bytes(&self) -> u64 {
        let all = ["checkpoints", "spill"].map(|name| files_under(&self.folder.path().join(name)));
        all.concat().iter().filter(|it| it.is_file()).map(|it| it.metadata().unwrap().len()).sum()
    }
}

#[test]
fn random_commands_are_undone_and_redone_exactly() {
    const PATHS: [&str; 7] = ["a", "b", "a/x", "a/y", "b/x", "a/x/deep", "$'odd\\xff'"];
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..12 {
        let mut project = Project::new("mkdir a; seq 3000 > a/x; echo b > b");
        let mut states = vec![project.state()];
        for _ in 0..6 {
            let command = |_| {
                let [one, other] = [(); 2].map(|()| PATHS[random.usize(..PATHS.len())]);
                let command = match random.u8(..9) {
                    0 => format!("rm -rf {one}"),
                    1 => format!("mkdir -p {one}"),
                    2 => format!("mv -T {one} {other}"),
                    3 => format!("ln -sfnT ../nowhere/{other} {one}"),
                    4 => format!("chmod 7{}{} {one}", random.u8(..8), random.u8(..8)),
                    5 => format!("cp -aT {one} {other}"),
                    6 => format!("rm -rf {one}; seq {} > {one}", random.u32(..4000)),
                    _ => format!("echo {} >> {one}", random.u32(..)),
                };
                format!("({command}) 2>/dev/null || true\n")
            };
            project.turn(&(0..4).map(command).collect::<String>());
            states.push(project.state());
        }
        for turn in (1..=6).rev() {
            assert_eq!(project.restore(turn, Direction::Undo), []);
            assert!(project.state() == states[turn as usize - 1]);
        }
        for turn in 1..=6 {
            assert_eq!(project.restore(turn, Direction::Redo), []);
            assert!(project.state() == states[turn as usize]);
        }
    }
}

#[test]
fn names_of_one_file_are_one_file_again() {
    let mut project = Project::new("mkdir d; echo one > d/a; ln d/a d/b");
    project.turn("rm -r d");
    assert_eq!(project.undo(), []);
    assert_eq!(project.shell("echo two >> d/a; cat d/b"), "one\ntwo\n");
}

const REPOSITORY: &str = "git init -qb main; echo 1 > f; git add f; git commit -qm one
    echo 2 > f; git commit -qam two; echo 3 > f; git stash -q; echo staged > g; git add g
    echo dirty > f; echo '*.log' > .gitignore; echo ignored > x.log";
const VIEW: &str = "git fsck --no-dangling; git log --all --format='%s %D'; git stash list
    git status --short --ignored; cat f g x.log";

#[test]
fn a_repository_comes_back_whole_though_git_has_looked_at_it_since() {
    for command in [
        "git reset -q --hard HEAD~1; git clean -qfdx",
        "git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
        "git checkout -qb other; git add -A; git commit -qm three; git branch -qD main",
        "git update-index --index-version 4; git rm -qf g",
        "rm -rf .git",
    ] {
        let mut project = Project::new(REPOSITORY);
        let before = project.shell(VIEW);
        project.turn(command);
        project.shell("touch -d yesterday f; git status >/dev/null 2>&1 || true");
        assert_eq!(project.undo(), [], "{command}");
        assert_eq!(project.shell(VIEW), before, "{command}");
    }
}

#[test]
fn commits_that_the_user_has_made_since_stay_sound() {
    for (set_up, command) in
        [(REPOSITORY, "git commit -qam three"), ("echo 1 > f", "git init -qb main; git add f")]
    {
        let mut project = Project::new(set_up);
        project.turn(command);
        project.shell("git commit -q --allow-empty -m mine");
        let log = project.shell("git log --stat");
        assert_eq!(project.undo(), [(".git".into(), Restored::RepositoryMovedOn)]);
        assert_eq!(project.shell("git fsck --no-dangling; git log --stat"), log);
    }
}

#[test]
fn what_has_no_copy_is_named_and_never_destroyed() {
    let mut project = Project::new(
        "mkdir -p node_modules app/node_modules target src/target; echo /target > .gitignore
        touch node_modules/a app/node_modules/a target/a src/target/a; echo small > grown
        truncate -s 65M large moved",
    );
    project.turn(
        "rm -r node_modules target src large; mv app renamed; mv moved elsewhere
        truncate -s 65M grown made",
    );
    let aside = project.scope.root.join("grown.undone-1");
    let expected = [
        ("grown", Restored::SetAside(aside)),
        ("large", Restored::Lost(Unkept::TooLarge)),
        ("made", Restored::Left(Unkept::TooLarge)),
        ("node_modules", Restored::Lost(Unkept::BuildFolder)),
        ("target", Restored::Lost(Unkept::BuildFolder)),
    ];
    assert_eq!(project.undo(), expected.map(|(name, it)| (name.to_owned(), it)));
    let found = project
        .shell("cat grown; ls app/node_modules/a src/target/a moved made; ls renamed 2>&1 || true");
    let start = "small\napp/node_modules/a\nmade\nmoved\nsrc/target/a\nls: ";
    assert!(found.starts_with(start), "{found}");
}

#[test]
fn a_folder_that_stops_being_ignored_is_not_taken_for_new() {
    let mut project = Project::new("mkdir target; touch target/a; echo target > .gitignore");
    project.turn("rm .gitignore");
    assert_eq!(project.undo(), []);
    assert_eq!(project.shell("ls -A . target"), ".:\n.gitignore\ntarget\n\ntarget:\na\n");
}

#[test]
fn a_command_is_not_blamed_for_what_cas_writes_meanwhile() {
    let project = Project::new("printf 'a\\nb\\nc\\n' > shared; echo old > saved");
    let record = project.checkpoints.record("s", 0).unwrap();
    let command = project.checkpoints.begin(&record, project.scope.clone()).unwrap();
    let write = |name: &str, before: &str, after: &str| {
        let path = project.scope.root.join(name);
        let change = (&*path, Some(before.as_bytes()), after.as_bytes());
        project.checkpoints.write(None, change, || fs::write(&path, after)).unwrap().unwrap()
    };
    project.shell("sed -i s/a/A/ shared");
    write("shared", "A\nb\nc\n", "A\nB\nc\n");
    write("saved", "old\n", "new\n");
    project.shell("sed -i s/c/C/ shared");
    project.checkpoints.finish(&record, command).unwrap();
    assert_eq!(project.undo(), []);
    assert_eq!(project.shell("cat shared saved"), "a\nB\nc\nnew\n");
}

#[test]
fn a_command_that_a_crash_has_cut_off_can_be_undone() {
    let project = Project::new("mkdir src; echo work > src/a");
    let record = project.checkpoints.record("s", 0).unwrap();
    let command = project.checkpoints.begin(&record, project.scope.clone()).unwrap();
    project.shell("rm -r src");
    assert_eq!(project.checkpoints.recover("s").unwrap(), [0; 0]);
    drop((record, command));
    // A child that another test is just starting may hold the locks for a moment.
    while project.checkpoints.recover("s").unwrap().is_empty() {}
    assert_eq!(project.undo(), []);
    assert_eq!(project.shell("cat src/a"), "work\n");
}

#[test]
fn the_store_grows_with_the_changes_and_stays_within_its_budget() {
    let mut project = Project::new("seq 160000 > long");
    for line in 1..=30 {
        project.turn(&format!("sed -i '{line}000s/$/ changed/' long"));
    }
    assert!(project.stored_bytes() < 1_100_000, "{}", project.stored_bytes());
    (1..=30).rev().for_each(|turn| assert_eq!(project.restore(turn, Direction::Undo), []));
    project.shell(
        "seq 160000 | cmp - long; mkdir -p ../spill/s; head -c 900K /dev/zero > ../spill/s/old",
    );

    let budget = 3 << 20;
    for _ in 0..10 {
        project.turn("head -c 300K /dev/urandom > noise");
        project.checkpoints.enforce(budget).unwrap();
        assert!(project.stored_bytes() <= budget);
    }
    assert!(!project.folder.path().join("spill/s/old").exists());
    assert!(project.checkpoints.recorded("s", 1).is_err());
    assert_eq!(project.undo(), []);

    project.checkpoints.forget("s").unwrap();
    assert!(project.stored_bytes() < 1_400_000, "{}", project.stored_bytes());
}

#[test]
fn what_git_tracks_in_a_build_folder_comes_back() {
    for version in [2, 3, 4] {
        for command in
            ["git reset --hard", "git rm -rf --cached target; rm target/a/own", "rm -r target"]
        {
            let mut project = Project::new(&format!(
                "git init -q; mkdir -p target/a; echo target > .gitignore; echo one > target/a/own; echo x > x
                 git add -f .; git commit -qm one; touch new; git add -N new; git update-index --index-version {version}
                 echo two >> target/a/own; echo built > target/a/built"
            ));
            project.turn(command);
            project.undo();
            assert_eq!(project.shell("cat target/a/own"), "one\ntwo\n", "{version}: {command}");
        }
    }
}

#[test]
fn a_command_that_changes_what_is_ignored_or_tracked_loses_nothing() {
    for (ignored, command) in [
        ("other", "echo target > .gitignore; echo broken > target/f"),
        ("target", "echo other > .gitignore"),
        ("target", "git add -f target/f"),
    ] {
        let mut project = Project::new(&format!(
            "git init -q; mkdir target; echo mine > target/f; echo {ignored} > .gitignore"
        ));
        project.turn(command);
        assert_eq!(project.undo(), []);
        let found = project.shell("cat target/f .gitignore");
        assert_eq!(found, format!("mine\n{ignored}\n"), "{command}");
    }
}

#[test]
fn a_reference_that_comes_back_never_hides_one_that_was_packed_since() {
    for (command, since) in
        [("git gc -q", "git checkout -q f"), ("git branch -D f", "git checkout -qb f")]
    {
        let mut project =
            Project::new("git init -q; git commit -q --allow-empty -m one; git branch f");
        project.turn(command);
        project.shell(&format!("{since}; git commit -q --allow-empty -m mine; git gc -q"));
        let moved_on = (".git".to_owned(), Restored::RepositoryMovedOn);
        assert!(project.undo().contains(&moved_on), "{command}");
        assert_eq!(project.shell("git log --format=%s f"), "mine\none\n", "{command}");
    }
}
