//! An undo of what commands did, and what keeping that costs.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use cas_api::Outcome;
use serde_json::{Value, json};

use super::{git, has};
use crate::harness::{
    Cas, Ran, eventually,
    model::{Model, bash, replace, write},
    policy::chmod,
};

fn repository() -> Cas {
    let cas = Cas::new();
    git(&cas, "init -q -b main");
    for (name, text) in [(".gitignore", "*.log\n"), ("src/a.py", "one\n"), ("src/a.py", "two\n")] {
        cas.write(&format!("project/{name}"), text);
        git(&cas, "add .");
        git(&cas, "commit -qm more");
    }
    cas.write("project/src/a.py", "stashed\n");
    git(&cas, "stash -q");
    cas.write("project/src/staged.py", "staged\n");
    git(&cas, "add .");
    cas.write("project/src/a.py", "not committed\n");
    cas.write("project/src/ignored.log", "ignored\n");
    cas.write("project/src/.env", "KEY=value\n");
    chmod(&cas.write("project/src/tools/run.sh", "untracked\n"), 0o750);
    symlink("a.py", cas.path("project/src/link")).unwrap();
    cas
}

/// Each path outside the repository's folder, with its mode and its text or where it leads.
fn files(folder: &Path) -> Vec<String> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    paths.retain(|path| !path.ends_with(".git"));
    paths.sort();
    let describe = |path: std::path::PathBuf| {
        let about = path.symlink_metadata().unwrap();
        let (mode, text) = (about.permissions().mode(), fs::read_to_string(&path).ok());
        let own = format!("{path:?} {mode:o} {text:?} {:?}", path.read_link().ok());
        [vec![own], if about.is_dir() { files(&path) } else { Vec::new() }].concat()
    };
    paths.into_iter().flat_map(describe).collect()
}

fn state(cas: &Cas) -> (Vec<String>, [String; 5]) {
    let lines = ["log --all --format=%H%d", "status --porcelain", "stash list", "reflog", "fsck"];
    (files(&cas.path("project")), lines.map(|line| git(cas, line)))
}

#[test]
fn an_undo_brings_back_what_a_command_destroyed() {
    for command in [
        "rm -rf src",
        "git reset --hard HEAD~1 && git clean -fd",
        "git clean -fdx",
        "rm -rf .git",
        "mv src/tools lib && chmod 600 lib/run.sh && mkdir -p new/empty",
        "git stash clear && git reflog expire --expire=now --all && git gc -q --prune=now",
    ] {
        let mut cas = repository();
        let before = state(&cas);
        cas.calls("run", &[bash(command)]).0.ok();
        let is_intact = cas.path("project/.git/HEAD").exists() && state(&cas) == before;
        assert!(!is_intact, "{command}");
        cas.say("/undo").ok();
        assert_eq!(state(&cas), before, "{command}");
    }
}

#[test]
fn a_checkpoint_leaves_the_history_the_index_and_the_stash_alone() {
    let mut cas = repository();
    let inside = |cas: &Cas| {
        let index = fs::read(cas.path("project/.git/index")).unwrap();
        (index, files(&cas.path("project/.git")))
    };
    let before = inside(&cas);
    cas.calls("run", &[bash("echo more >> src/a.py")]).0.ok();
    cas.say("/undo").ok();
    assert_eq!(inside(&cas), before);
    assert_eq!(cas.read("project/src/a.py"), "not committed\n");
}

#[test]
fn an_undo_spares_the_user_s_later_work_and_names_what_it_could_not_keep() {
    let mut cas = Cas::new();
    cas.write("project/a", "1\n2\n3\n4\n5\n");
    cas.write("project/node_modules/left", "x");
    fs::File::create(cas.path("project/huge")).unwrap().set_len(65 << 20).unwrap();
    let (ran, _) = cas.calls("run", &[bash("sed -i s/1/one/ a; rm -r huge node_modules")]);
    ran.ok().says("huge");
    cas.write("project/a", "one\n2\n3\n4\nmine\n");
    cas.say("/undo").ok().says("cannot undo the change to huge").says("node_modules");
    assert_eq!(cas.read("project/a"), "1\n2\n3\n4\nmine\n");
}

#[test]
fn a_turn_that_another_overlapped_is_undone_whole() {
    let edit = |number: usize| json!([replace(&format!("f{number}"), "old", "new")]);
    let mut rounds = Vec::from_iter((0..10).map(edit));
    rounds.insert(5, json!([bash("touch midway; until test -e go; do sleep 0.1; done")]));
    let mut cas = Model::playing("openai-compatible", rounds).user();
    (0..10).for_each(|number| drop(cas.write(&format!("project/f{number}"), "old\n")));
    let first = cas.spawn(&["-p", "edit", "--agent", "--autonomy", "run"]);
    eventually("the first half", || cas.path("project/midway").exists());
    cas.calls("run", &[bash("ls")]).0.ok();
    cas.say("/undo --agent").exits(1).says("still at work");
    cas.write("project/go", "");
    Ran::from(first).ok();

    cas.say("/undo").ok();
    (0..10).for_each(|number| assert_eq!(cas.read(&format!("project/f{number}")), "old\n"));
}

#[test]
fn an_undo_that_takes_nothing_back_says_so_and_fails() {
    let mut cas = Cas::new();
    cas.say("/undo").exits(1);
    cas.calls("run", &[bash("ls")]).0.ok();
    cas.say("/undo --agent").exits(1).says("nothing to undo");
    cas.calls("run", &[write("f", "the agent's")]).0.ok();
    cas.write("project/f", "mine");
    cas.say("/undo").exits(1).says("the undo has changed nothing").says("changed since");
    assert_eq!(cas.read("project/f"), "mine");
}

#[test]
fn what_a_command_destroyed_just_before_a_crash_is_undone() {
    let command = bash("rm kept; until test -e go; do sleep 0.1; done");
    let cas = Model::playing("groq", vec![json!([command])]).user();
    cas.write("project/kept", "precious");
    let mut agent = cas.spawn(&["-p", "go", "--agent", "--autonomy", "run"]);
    eventually("the removal", || !cas.path("project/kept").exists());
    let _ = (agent.kill(), agent.wait());
    cas.say("/undo").ok();
    assert_eq!(cas.read("project/kept"), "precious");
}

/// The bytes that a backend reads and writes for a turn that creates this many files.
fn traffic_of_creating(count: usize) -> u64 {
    let calls = Vec::from_iter((0..count).map(|number| write(&format!("f{number}"), "text")));
    let cas = Model::playing("groq", calls.chunks(1000).map(Value::from).collect()).user();
    let cas = cas.set("CAS_CONTEXT", "10000000");
    let backend = cas.serve();
    let traffic = || {
        let counts = fs::read_to_string(format!("/proc/{}/io", backend.child.id())).unwrap();
        let count = |line: &str| line.split(' ').next_back().unwrap().parse::<u64>().unwrap();
        counts.lines().take(2).map(count).sum::<u64>()
    };
    cas.say(r#"/tool glob {"pattern": "*"}"#).ok();
    let before = traffic();
    cas.agent("run").ok();
    let spent = traffic() - before;
    assert_eq!(fs::read_dir(cas.path("project")).unwrap().count(), count);
    cas.say("/undo").ok();
    assert_eq!(fs::read_dir(cas.path("project")).unwrap().count(), 0);
    spent
}

#[test]
fn a_turn_s_work_grows_with_the_number_of_its_files() {
    let [few, many] = [100, 3000].map(traffic_of_creating);
    assert!(many < few * 45, "{few} bytes for 100 files, and {many} for 3,000");
}

fn bytes_under(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_under(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().map_or(0, |about| about.len()),
    }
}

#[tokio::test]
async fn the_store_grows_with_the_size_of_the_changes() {
    let (cas, mut random) = (Cas::new(), fastrand::Rng::with_seed(1));
    cas.write("home/.cas/config.toml", "agent.autonomy = 'run'");
    let mut line = |number| format!("line {number}: {:x} {:x}\n", random.u128(..), random.u128(..));
    let original = String::from_iter((0..13_000).map(&mut line));
    assert!(original.len() > 1_000_000);
    cas.write("project/big.txt", &original);
    let mut client = cas.opened().await;
    let mut say = async |text: String| {
        let prompt = cas_api::Prompt { text, ..Default::default() };
        crate::harness::engine::ask(&mut client, cas_api::Action::Send(prompt)).await
    };
    let stored = || {
        let paths = ["cas.redb", "checkpoints", "replaced"];
        paths.map(|name| bytes_under(&cas.path("home/.cas").join(name))).iter().sum::<u64>()
    };
    let mut after_the_first = 0;
    for turn in 0..=100 {
        let call = replace("big.txt", &format!("line {}:", turn * 100), "changed:");
        say(format!("/tool replace {}", call[1])).await;
        after_the_first = if turn == 0 { stored() } else { after_the_first };
    }
    let growth = stored().saturating_sub(after_the_first);
    assert!(growth < 10_000_000, "a hundred turns have added {growth} bytes");
    for _ in 0..=100 {
        let Outcome::Report { done } = say("/undo --agent".into()).await else { panic!() };
        has(&done.to_string(), "undid the change to big.txt");
    }
    assert!(cas.read("project/big.txt") == original);
}

#[test]
fn what_another_editor_saves_during_a_command_is_not_undone() {
    let command = "cd src && echo new > link && chmod 700 tools && mv tools lib && mkdir -p ../src \
        && touch started && until test -e ../go; do sleep 0.1; done";
    let cas = Model::playing("groq", vec![json!([bash(command)])]).user();
    let before = [("a.py", "old"), ("b.py", "old"), ("c.py", "old"), ("tools/run.sh", "old")];
    before.iter().for_each(|(name, text)| drop(cas.write(&format!("project/src/{name}"), text)));
    symlink("a.py", cas.path("project/src/link")).unwrap();
    let agent = cas.spawn(&["-p", "go", "--agent", "--autonomy", "run"]);
    eventually("the command's start", || cas.path("project/src/started").exists());
    cas.write("project/src/b.py", "mine");
    cas.write("project/src/new.py", "mine");
    fs::remove_file(cas.path("project/src/c.py")).unwrap();
    cas.write("project/go", "");
    Ran::from(agent).ok();

    cas.say("/undo --agent").ok();
    let read = |name| fs::read_to_string(cas.path("project/src").join(name)).ok();
    let names = ["a.py", "tools/run.sh", "lib/run.sh", "started", "b.py", "new.py", "c.py"];
    let texts = names.map(read);
    let texts = texts.each_ref().map(Option::as_deref);
    assert_eq!(texts, [Some("old"), Some("old"), None, None, Some("mine"), Some("mine"), None]);
}
