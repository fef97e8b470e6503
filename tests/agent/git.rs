//! Git in a command is the user's Git. Most tests run the same commands inside the sandbox and
//! outside it, and compare what they print and leave behind.

use std::fs;

use serde_json::json;

use super::{all_have, has};
use crate::harness::{
    Cas, Ran,
    model::{bash, read, write},
};

const SECRET: &str = "s3cr3t-value-0123456789";

/// Makes `project/` a checkout, in each way that there is. `seed/` is a repository with one commit.
const LAYOUTS: [(&str, &str); 7] = [
    ("plain", "git clone -q seed project"),
    ("worktree", "git clone -q seed main && git -C main worktree add -q -b side ../project"),
    (
        "bare",
        "git clone -q --bare seed bare.git && git -C bare.git worktree add -q ../project main",
    ),
    ("separate", "git clone -q --separate-git-dir store seed project"),
    (
        "subfolder",
        "git clone -q seed top && mkdir top/pkg && cd top && git mv a src pkg && git commit -qm Move \
         && ln -s top/pkg ../project",
    ),
    (
        "submodule",
        "git init -q top && git -C top -c protocol.file.allow=always submodule add -q ../seed sub \
         && ln -s top/sub project",
    ),
    (
        "superproject",
        "git clone -q seed project && cd project \
         && git -c protocol.file.allow=always submodule add -q ../seed sub && git commit -qm Add",
    ),
];

/// Each runs in the user's home, after the checkout has been made.
const CONFIGURATIONS: [&str; 4] = [
    r#"mkdir -p .config/git hooks dotfiles && echo '*.private' > .config/git/ignore
       printf '#!/bin/sh\necho "Hooked: yes" >> "$1"\n' > dotfiles/hook && chmod +x dotfiles/hook
       ln -s ../dotfiles/hook hooks/commit-msg && git config --global core.hooksPath '~/hooks'"#,
    r#"printf '\357\273\277[User]\r\n\tEMAIL = "work@corp.test" ; mine\r\n[include]\r\npath = more\r\n' > .work
       printf '[core]\nexcludesFile = ~/.ignored\n[status]\nshowUntrackedFiles = all\n' > more
       echo '*.private' > .ignored && git config --global "includeIf.gitdir:${PWD%/*}/.path" .work
       git config --global 'includeIf.gitdir:~/elsewhere/.path' .wrong
       printf '[user]\nname = Wrong\n' > .wrong"#,
    r#"mkdir -p .config/git && echo 'new filter=upper' > .config/git/attributes
       printf '[filter "upper"]\nclean = "tr a-z A-Z"\n[diff]\nnoprefix\n' > .config/git/config
       printf '[user]\nname = "Side \\"S\\" Branch"\n' > .side
       git config --global includeIf.onbranch:topic.path '~/.side'"#,
    r#"mkdir hooks && printf '#!/bin/sh\necho local hook\n' > hooks/pre-commit && chmod +x hooks/pre-commit
       echo '*.private' > .gitignore_mine && printf '[user]\nname = Local\n' > .gitconfig-local
       cd -P ../project && git config core.hooksPath '~/hooks'
       git config core.excludesFile "$HOME/.gitignore_mine" && git config include.path '~/.gitconfig-local'"#,
];

const WORK: &str = r#"export GIT_AUTHOR_DATE=2026-01-01T00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00Z
set -e; exec 2>&1
echo changed >> a; echo new > src/new; echo mine > NOTES.private
git status --short; git diff; git stash -q; git status --short; git stash pop -q
git add -A; git commit -qm First; git mv src lib; git checkout -qb topic; git commit -qm Second
git remote add fork https://fork.test/x.git; git config branch.topic.remote fork
git config --global user.name; git tag v1; git gc -q; git worktree prune
if test -d sub; then (cd sub; echo more >> a; git commit -qam Inner); git commit -qam Outer; fi
git log --format='%an <%ae> %B' --name-status"#;

const STATE: &str = "git status --short --branch; git log -2 --format='%T %an %ae %B'; git stash list
git remote get-url fork; git config branch.topic.remote; git ls-files -v; git worktree list | wc -l; true";

#[track_caller]
fn outside(cas: &Cas, folder: &str, script: &str) -> String {
    let mut shell = cas.command("bash");
    shell.args(["-c", script]).current_dir(cas.path(folder));
    for name in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
        shell.env(name, "2026-01-01T00:00Z");
    }
    Ran::from(shell.spawn().unwrap()).ok().stdout
}

fn checkout(layout: &str) -> Cas {
    let cas = Cas::new();
    cas.write(
        "home/.gitconfig",
        "[user]\nname = Ann\nemail = ann@home.test\n[init]\ndefaultBranch = main\n",
    );
    for name in ["a", "other", "src/b"] {
        cas.write(&format!("seed/{name}"), format!("{name}\n"));
    }
    outside(&cas, "seed", "git init -q && git add . && git commit -qm Start && rmdir ../project");
    outside(&cas, "", LAYOUTS.iter().find(|it| it.0 == layout).unwrap().1);
    cas
}

fn inside(cas: &mut Cas, script: &str) -> String {
    let (ran, mut results) = cas.calls("run", &[bash(script)]);
    ran.ok();
    results.remove(0)
}

#[test]
fn git_gives_the_same_results_inside_as_outside_in_every_layout_and_configuration() {
    for (layout, _) in LAYOUTS {
        for configuration in CONFIGURATIONS {
            let [mut confined, free] = [(); 2].map(|()| checkout(layout));
            for cas in [&confined, &free] {
                outside(cas, "home", &format!("set -e; {configuration}"));
            }
            let case = format!("{layout}: {configuration}");
            assert_eq!(inside(&mut confined, WORK), outside(&free, "project", WORK), "{case}");
            let [one, other] = [&confined, &free].map(|cas| outside(cas, "project", STATE));
            assert_eq!(one, other, "{case}");
        }
    }
}

#[test]
fn what_a_command_did_to_the_repository_is_undone_in_every_layout() {
    for (layout, _) in LAYOUTS {
        let mut cas = checkout(layout);
        let before = outside(&cas, "project", STATE);
        has(&inside(&mut cas, WORK), "Second");
        cas.say("/undo").ok();
        assert_eq!(outside(&cas, "project", STATE), before, "{layout}");
    }
}

#[test]
fn a_tracked_file_in_a_build_folder_is_undone_in_every_layout() {
    let again_with_sha256 = "rm -rf .git; git init -q --object-format=sha256";
    let layouts = LAYOUTS.iter().map(|(layout, _)| (*layout, "true"));
    for (layout, first) in layouts.chain([("plain", again_with_sha256)]) {
        let mut cas = checkout(layout);
        let track = "mkdir node_modules; echo kept > node_modules/f; git add -f a node_modules";
        outside(&cas, "project", &format!("{first}; {track}"));
        inside(&mut cas, "echo lost > node_modules/f");
        cas.say("/undo").ok();
        assert_eq!(cas.read("project/node_modules/f"), "kept\n", "{layout}");
    }
}

#[test]
fn nothing_that_git_would_run_can_be_left_in_any_layout() {
    let plant = r#"common=$(git rev-parse --git-common-dir); own=$(git rev-parse --git-dir)
        git config core.fsmonitor planted; git remote add x 'ext::planted'; git config alias.st '!planted'
        mkdir -p $own/rebase-merge; echo 'exec planted' > $own/rebase-merge/git-rebase-todo
        printf '[core]\npager = planted\n' > $own/config.worktree
        for store in $common $common/modules/sub; do echo planted > $store/hooks/pre-commit; done
        git -C sub config core.pager planted"#;
    for (layout, _) in LAYOUTS {
        let mut cas = checkout(layout);
        has(&inside(&mut cas, plant), "could act outside the sandbox");
        let left = "grep -rl planted --exclude-dir=home --exclude='disabled-*' . || true";
        assert_eq!(outside(&cas, "", left), "", "{layout}");
    }
}

#[test]
fn what_a_command_planted_is_disarmed_even_if_the_sandbox_s_helper_is_killed() {
    let cas = checkout("plain");
    let plant =
        "printf '[core]\\npager = planted\\n' > .git/config.worktree; touch ready; sleep 600";
    let call = format!("/tool bash {}", json!({ "command": plant }));
    let child = cas.spawn(&["-p", &call, "--autonomy", "run"]);
    crate::harness::eventually("the command", || cas.path("project/ready").exists());
    let threads = fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().flatten();
    let helpers: String =
        threads.flat_map(|it| fs::read_to_string(it.path().join("children"))).collect();
    outside(&cas, "", &format!("kill -9 {helpers}"));
    Ran::from(child).says("could act outside the sandbox");
    assert!(!cas.read("project/.git/config.worktree").contains("planted"));
}

#[test]
fn the_user_s_hook_runs_confined_and_can_refuse_a_commit() {
    let mut cas = checkout("plain");
    let hook = "#!/bin/sh\necho refused by the hook; touch \"$(dirname \"$0\")/escaped\"; exit 1\n";
    cas.write("home/hooks/pre-commit", hook);
    outside(&cas, "home", "chmod +x hooks/* && git config --global core.hooksPath ~/hooks");
    let result = inside(&mut cas, "git commit --allow-empty -m No");
    assert!(result.contains("refused by the hook") && result.ends_with("[exit 1]"), "{result}");
    assert!(!cas.path("home/hooks/escaped").exists());
}

#[test]
fn no_credential_of_the_user_s_configuration_reaches_a_command() {
    let mut cas = checkout("plain");
    let config = "[credential]\nhelper = store --file PRIVATE\n[github]\ntoken = PRIVATE\n\
        [http \"https://a.test\"]\nextraHeader = PRIVATE\n[url \"https://PRIVATE@a.test/\"]\ninsteadOf = a:\n\
        [url \"ssh://git@b.test/\"]\ninsteadOf = b:\n[http]\nproxy = me:PRIVATE@proxy.test\n";
    outside(
        &cas,
        "project",
        "git remote set-url origin http://PRIVATE@c.test/x; git config http.extraHeader PRIVATE",
    );
    cas.write("home/.config/git/config", format!("{config}[include]\npath = ~/.more\n"));
    cas.write("home/.more", config);
    // In lower case no mask could hide it.
    let listed = inside(&mut cas, "(git config --list; grep -rh . ~) | tr A-Z a-z");
    assert!(listed.contains("git@b.test") && !listed.contains("private"), "{listed}");
    has(&listed, "remote.origin.url=http://c.test/x");
    has(&cas.read("project/.git/config"), "PRIVATE@c.test");
}

#[test]
fn a_project_s_own_files_open_no_other_repository_and_none_of_the_user_s_files() {
    let mut cas = checkout("plain");
    let key = cas.write("home/.ssh/id", "PRIVATE");
    let wishes = ["core.excludesFile", "include.path", "commit.template"];
    for key in wishes.map(|name| format!("git config {name} ~/.ssh/id")) {
        outside(&cas, "project", &format!("{key} || true"));
    }
    let look = format!("cat {}; cat {}/HEAD", key.display(), cas.path("seed/.git").display());
    assert!(!inside(&mut cas, &look).contains("PRIVATE"));
    fs::remove_dir_all(cas.path("project/.git")).unwrap();
    cas.write("project/.git", "gitdir: ../seed/.git\n");
    let result = inside(&mut cas, &format!("git status; {look}"));
    assert!(result.contains("The sandbox hides") && !result.contains("refs/heads"), "{result}");
}

#[test]
fn from_a_subfolder_the_rest_of_the_checkout_is_read_and_not_written() {
    let mut cas = checkout("subfolder");
    cas.write("top/.env", format!("KEY={SECRET}\n"));
    let calls = [
        bash("git status --short; cat ../other"),
        read("../other"),
        bash("echo x > ../other"),
        bash("base64 ../.env"),
    ];
    let (_, results) = cas.calls("run", &calls);
    assert_eq!(results[0], "other\n");
    all_have(&results[1..], &["1:other", "does not let a command write", "hides the secret"]);
    assert_eq!(cas.read("top/other"), "other\n");
}

#[test]
fn git_passes_over_secret_files_and_neither_shows_nor_damages_them() {
    let work = "set -e; echo changed >> a; git status --short; git diff | cat; git stash -qu; git stash pop -q
        git add -A; git commit -qm First; git mv src server; git add -A; git commit -qm Second
        git reset -q --hard; git clean -qfd; git status --short; echo finished";
    for layout in ["plain", "worktree", "subfolder"] {
        for state in ["untracked", "ignored", "tracked", "changed"] {
            let (mut cas, text) = (checkout(layout), format!("KEY={SECRET}\n"));
            let committed = if state == "changed" { "KEY=earlier\n" } else { &text };
            let files = ["project/.env", "project/src/.env"];
            files.iter().for_each(|file| drop(cas.write(file, committed)));
            let prepare = match state {
                "untracked" => "true",
                "ignored" => "echo .env > .gitignore && git add . && git commit -qm Ignore",
                _ => "git add . && git commit -qm Track",
            };
            outside(&cas, "project", prepare);
            files.iter().for_each(|file| drop(cas.write(file, &text)));

            let result = inside(&mut cas, work);
            assert!(
                result.ends_with("finished\n") && !result.contains(".env"),
                "{layout}, {state}: {result}"
            );
            assert_eq!([cas.read("project/.env"), cas.read("project/server/.env")], [&*text; 2]);
            let left =
                "git show -q :./server/.env; git ls-files -v | grep -v ^H; git status --short .";
            let expected = match state {
                "untracked" => "?? .env\n?? server/.env\n".into(),
                "ignored" => String::new(),
                "tracked" => text.clone(),
                _ => format!("{committed} M .env\n M server/.env\n"),
            };
            assert_eq!(outside(&cas, "project", left), expected, "{layout}, {state}");
            has(&inside(&mut cas, "cat server/.env"), "hides the secret server/.env");
        }
    }
}

#[test]
fn the_index_keeps_the_user_s_own_marks_and_gains_none_when_a_command_times_out() {
    let mut cas = checkout("plain");
    outside(
        &cas,
        "project",
        "echo A=1 | tee .env > src/.env; git add .; git update-index --skip-worktree src/.env",
    );
    let call = json!(["bash", { "command": "git status --short; sleep 170", "timeout": 3 }]);
    has(&cas.calls("run", &[call]).1[0], "[timed out]");
    assert_eq!(outside(&cas, "project", "git ls-files -v '*.env'"), "H .env\nS src/.env\n");
}

#[test]
fn a_push_that_sets_an_upstream_stores_it_and_worktrees_can_be_added() {
    let mut cas = checkout("plain");
    cas.write("project/.env", "A=1\n");
    let work = "set -e; echo '/mine*' >> .git/info/exclude; git init -q --bare mine.git; git remote add mine ./mine.git
        git push -qu mine main; git remote remove origin; git worktree add -q mine-too; git -C mine-too commit -qm X --allow-empty";
    assert_eq!(inside(&mut cas, work), "[no output]");
    let state = "git status --short --branch; git remote; git log -1 --format=%s mine-too --";
    assert_eq!(outside(&cas, "project", state), "## main...mine/main\n?? .env\nmine\nX\n");
}

#[test]
fn a_file_that_git_would_later_run_is_written_only_after_a_yes() {
    let cases = [
        ("git config core.hooksPath .githooks", ".githooks/pre-commit"),
        (
            "mkdir .githooks && git config --global core.hooksPath ./.githooks/",
            ".githooks/pre-commit",
        ),
        ("git config core.hooksPath .", "pre-push"),
        ("mkdir -p .husky/_ && git config core.hooksPath .husky/_", ".husky/pre-commit"),
        ("ln -s ../../src/check .git/hooks/pre-commit", "src/check"),
        ("git config filter.x.clean './strip.sh -q'", "strip.sh"),
        ("git config include.path ../shared.conf", "shared.conf"),
    ];
    for (set_up, file) in cases {
        let mut cas = checkout("plain");
        outside(&cas, "project", set_up);
        let plant = format!("mkdir -p $(dirname {file}); echo planted > {file}");
        let (ran, results) =
            cas.calls("run", &[write(file, "planted"), bash(&plant), write("fine", "x")]);
        ran.exits(3);
        all_have(&results, &["needs approval", "sandbox", "written"]);
        assert!(!cas.path("project").join(file).exists(), "{set_up}");
    }
}

#[test]
fn an_install_can_write_its_generated_hooks_again_and_changes_none() {
    let mut cas = checkout("plain");
    cas.write("project/.husky/_/h", "as installed");
    outside(&cas, "project", "git config core.hooksPath .husky/_");
    let install = "git config core.hooksPath .husky/_ && echo planted > .husky/_/h";
    assert_eq!(inside(&mut cas, install), "[no output]");
    assert_eq!(cas.read("project/.husky/_/h"), "as installed");
}

#[test]
fn a_commit_that_the_user_would_sign_is_not_made_unsigned() {
    let mut cas = checkout("plain");
    let signing = "git config --global commit.gpgSign true; git config --global gpg.format ssh
        git config --global user.signingKey ~/.ssh/id.pub";
    outside(&cas, "home", signing);
    has(&inside(&mut cas, "git commit --allow-empty -m Signed"), "Git cannot sign");
}

#[test]
fn git_does_not_leave_a_checkout_between_two_commits_at_a_read_only_file() {
    let cases = [
        ("subfolder", "echo more >> ../other"),
        (
            "plain",
            "git config core.hooksPath .githooks; mkdir .githooks; echo > .githooks/pre-push",
        ),
    ];
    for (layout, change) in cases {
        let mut cas = checkout(layout);
        let branches = "git commit -qm Far; git checkout -qb near main; echo >> a; git commit -qam Near; git checkout -q main";
        outside(
            &cas,
            "project",
            &format!("git checkout -qb far; {change}; echo >> a; git add :/; {branches}"),
        );
        let before = outside(&cas, "project", STATE);
        for line in
            ["git checkout far", "git merge far", "git reset --hard far", "git cherry-pick far"]
        {
            has(&inside(&mut cas, line), "The user has to run this");
            assert_eq!(outside(&cas, "project", STATE), before, "{layout}: {line}");
        }
        assert_eq!(
            inside(&mut cas, "git checkout -q near && git switch -q - && git merge -q near"),
            "[no output]"
        );
    }
    let mut cas = checkout("subfolder");
    outside(
        &cas,
        "top",
        "git checkout -qb far; echo more >> other; git commit -qam Far; git checkout -q main",
    );
    has(&inside(&mut cas, "git -C . checkout far"), "Git has updated only a part");
}

#[test]
fn ordinary_clones_worktrees_and_sparse_checkouts_are_left_as_git_makes_them() {
    let mut cas = checkout("plain");
    cas.write("home/template/hooks/pre-push", "#!/bin/sh\n");
    cas.write("project/.githooks/pre-push", "#!/bin/sh\n");
    let set_up = "git add .; git commit -qm Hooks; git config core.hooksPath .githooks
        git config --global init.templateDir ~/template; echo '/new-*' > .git/info/exclude";
    outside(&cas, "project", set_up);
    let work = "set -e; git clone -q --mirror . new-1; git init -q new-2; git -C new-2 config commit.gpgSign false
        git worktree add -q new-3; git -C new-3 sparse-checkout set .githooks";
    assert_eq!(inside(&mut cas, work), "[no output]");
    assert_eq!(
        outside(&cas, "project/new-3", "git sparse-checkout list; git status --short"),
        ".githooks\n"
    );
    let plant = "git worktree add -q new-4; echo planted > new-4/.githooks/pre-push";
    has(&inside(&mut cas, plant), "new-4/.githooks is now");
}

#[test]
fn what_the_repository_s_folder_or_a_remote_would_run_is_guarded_from_a_worktree_too() {
    let mut cas = checkout("worktree");
    outside(
        &cas,
        "main",
        "git config core.hooksPath $PWD/.git/mine; git config include.path local.inc; touch .git/local.inc",
    );
    let plant = "cd $(git rev-parse --git-common-dir); echo planted >> local.inc; mkdir mine; echo planted > mine/pre-commit";
    has(&inside(&mut cas, plant), "mine is now");
    assert_eq!(cas.read("main/.git/local.inc"), "");

    let remotes =
        "git init -q --bare /tmp/r.git; git remote add one ./link; git remote add two '~/.cas/tmp'";
    has(&inside(&mut cas, remotes), "did not store the change to Git's remote.two.url");
    has(&inside(&mut cas, "ln -s $(dirname $(dirname ~))/tmp/r.git link"), "remote.one.url led to");
    assert!(!cas.read("main/.git/config").contains("link"));
    has(&inside(&mut cas, "git config --global user.name Other"), "Git's global configuration");
}

#[test]
fn a_failure_or_a_gap_that_a_tracked_secret_causes_is_explained() {
    let mut cas = checkout("plain");
    let history = "echo A=1 > src/.env; git add .; git commit -qm One; git checkout -qb next
        echo A=2 > src/.env; git commit -qam Two; git checkout -q main";
    outside(&cas, "project", history);
    for line in ["git checkout next", "cp -r . /tmp/copy"] {
        has(&inside(&mut cas, line), "hides the secret src/.env");
    }
    has(&inside(&mut cas, "mv src lib; git add -A"), "Git still has src/.env");
}

#[test]
fn a_submodule_is_moved_whole_or_not_at_all() {
    let mut cas = checkout("superproject");
    has(&inside(&mut cas, "git mv sub moved"), "or move a repository's folder, a submodule");
    assert_eq!(outside(&cas, "project", "git status --short; git -C sub status --short"), "");
}

#[test]
fn settings_in_the_user_s_variables_count_and_a_hook_s_hidden_program_is_named() {
    let cas = checkout("plain").set("GIT_CONFIG_COUNT", "1").set("GIT_CONFIG_KEY_0", "User.Name");
    let mut cas = cas.set("GIT_CONFIG_VALUE_0", "From a variable");
    assert_eq!(inside(&mut cas, "git config user.name"), "From a variable\n");
    let python = cas.write("home/venv/bin/python", "");
    cas.write(
        "project/.git/hooks/pre-commit",
        format!("#!/bin/sh\nPYTHON={}\necho it is not found; exit 1", python.display()),
    );
    outside(&cas, "project", "chmod +x .git/hooks/pre-commit");
    has(
        &inside(&mut cas, "git commit --allow-empty -m X"),
        "home/venv/bin/python. The user can show",
    );
}
