//! Ceilings that leave something out and deny nothing, and those on what the user does.

use std::{
    fs,
    os::unix::fs::symlink,
    sync::atomic::{AtomicBool, Ordering},
};

use crate::harness::{
    Cas, Reply, Server, denying,
    plugins::{PROBE, guest},
    policy::chmod,
    tmux::Tmux,
};

const NO_SANDBOX: [libc::c_long; 2] = [libc::SYS_unshare, libc::SYS_landlock_create_ruleset];

#[test]
fn programs_see_only_the_part_of_a_grant_that_is_under_the_ceiling() {
    let rest = format!("{PROBE}run.toolchains = ['~/tools']");
    let cas = Cas::new().having("probe", &guest("probe"), &rest);
    let cas = cas.having(
        "plain",
        &guest("program"),
        "commands = [{ name = 'plain' }]\ncapabilities.files = ['docs']",
    );
    let files = ["project/docs/open/a", "project/docs/b", "home/tools/c"]
        .map(|it| cas.write(it, format!("[{it}]")));
    let cat =
        format!("/probe exec sh cat {}", files.each_ref().map(|it| it.to_str().unwrap()).join(" "));
    let seen = |cas: &Cas| {
        ["open/a]", "docs/b]", "tools/c]"].map(|it| cas.say(&cat).ok().stdout.contains(it))
    };
    assert_eq!(seen(&cas), [true; 3]);
    cas.say("plain read docs/b").ok();

    let open = cas.path("project/docs/open");
    let cas = cas.under(&format!("ceiling.read = ['{}']", open.display()));
    assert_eq!(seen(&cas), [true, false, false]);
    assert_eq!(denying(&[libc::SYS_unshare], || seen(&cas)), [true, false, false]);
    cas.say("plain read docs/open/a").ok();
    cas.say("plain read docs/b").exits(1);
}

#[test]
fn a_folder_that_is_swapped_for_a_link_never_leads_out() {
    let cas = Cas::new().having("probe", &guest("probe"), &format!("{PROBE}write = ['docs']"));
    cas.write("project/docs/sub/a", "inside");
    cas.write("project/private/a", "outside");
    let [sub, link] = ["project/docs/sub", "project/docs/link"].map(|it| cas.path(it));
    symlink("../private", &link).unwrap();
    let (done, mut outcomes) = (AtomicBool::new(false), [0; 2]);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                let swap = rustix::fs::RenameFlags::EXCHANGE;
                rustix::fs::renameat_with(rustix::fs::CWD, &sub, rustix::fs::CWD, &link, swap)
                    .unwrap();
            }
        });
        let runs =
            (0..2000).map(|_| cas.say("/probe try cat docs/sub/a; try save docs/sub/new planted"));
        let mut leaked = false;
        for ran in runs {
            leaked |= ran.stdout.contains("outside");
            outcomes[usize::from(ran.status == Some(3))] += 1;
            if outcomes.iter().all(|&count| count >= 10) {
                break;
            }
        }
        done.store(true, Ordering::Relaxed);
        assert!(!leaked && !cas.path("project/private/new").exists());
    });
    assert!(outcomes.iter().all(|&count| count >= 10), "both sides were met: {outcomes:?}");
}

#[test]
fn a_file_that_a_plugin_replaces_is_kept() {
    let cas = Cas::new().having("probe", &guest("probe"), &format!("{PROBE}write = ['out']"));
    chmod(&cas.write("project/out/a", "mine"), 0o640);
    let notice = cas.say("/probe save out/a theirs; fail afterwards").exits(1).stderr;
    let kept = notice.lines().next().unwrap().rsplit(' ').next().unwrap();
    assert_eq!(
        (fs::read_to_string(kept).unwrap(), cas.read("project/out/a")),
        ("mine".into(), "theirs".into())
    );
    let mode = std::os::unix::fs::MetadataExt::mode(&cas.path("project/out/a").metadata().unwrap());
    assert_eq!(mode & 0o777, 0o640);
}

#[test]
fn opening_saving_and_exporting_are_under_the_overall_ceilings() {
    let cas = Cas::new();
    let work = cas.write("project/work/a.md", "text").with_file_name("");
    cas.write("project/private.md", "private");
    symlink("..", work.join("up")).unwrap();
    let cas =
        cas.under(&format!("ceiling = {{ read = ['{0}'], write = ['{0}'] }}", work.display()));
    cas.run(&["ws", "open", "work/up/private.md"]).exits(3).says("ceiling.read");
    cas.run(&["ws", "open", "work/a.md"]).ok();
    cas.run(&["ws", "save", "a.md", "work/up/b.md"]).exits(3).says("ceiling.write");
    cas.run(&["ws", "save", "a.md", "work/b.md"]).ok();
    Tmux::start(&cas).wait("a.md").press("Tab C-e").wait("ceiling.write");
    assert!(!cas.path("project/b.md").exists() && !cas.path("home/cas-exports").exists());
    let written = cas.audit("--event write");
    assert_eq!((written.len(), written[0]["path"].as_str()), (1, work.join("b.md").to_str()));
}

#[test]
fn a_program_that_is_listed_by_its_path_is_that_file_whatever_path_says() {
    let cas = Cas::new();
    let impostor = cas.write("bin/bash", "#!/bin/sh\necho impostor");
    chmod(&impostor, 0o755);
    let path = format!("{}:{}", cas.path("bin").display(), cas.env["PATH"]);
    let cas = cas.set("PATH", &path).under("ceiling.exec = ['bash']");
    cas.execute("#!/bin/bash\necho real").ok().prints("impostor\n");
    cas.own_policy("ceiling.read = []");
    cas.say("/run").exits(3).says("bin/bash: ceiling.read");
    cas.own_policy("ceiling.exec = ['/bin/bash']");
    cas.say("/run").ok().prints("real\n");
    cas.own_policy(&format!(
        "ceiling = {{ exec = ['/bin/bash'], plugins.'*'.exec = ['{}'] }}",
        impostor.display()
    ));
    cas.say("/run").exits(3).says("exec does not allow it");
}

#[test]
fn a_run_has_the_policy_s_memory_and_variables() {
    let cas = Cas::new().set("GOROOT", "/nowhere");
    let hoard =
        "#!/bin/bash\necho [$GOROOT]; text=$(head -c 80000000 /dev/zero | tr '\\0' x) && echo held";
    cas.execute(hoard).ok().prints("[/nowhere]\nheld\n");
    cas.under("ceiling = { run-memory-mib = 40, variables = [] }")
        .say("/run")
        .exits(1)
        .prints("[]\n");
}

#[test]
fn where_there_is_no_sandbox_the_user_is_asked_only_if_no_rule_depends_on_one() {
    let cas = Cas::new().under("");
    cas.put("Script", "code", "#!/bin/bash\necho ran");
    for (policy, words) in [
        ("sandbox.required = true", "sandbox.required does not allow it"),
        ("ceiling.run-network = false", "ceiling.run-network does not allow it"),
        ("ceiling.write = []", "ceiling.write does not allow it"),
        ("ceiling.write = []\nsandbox.required = false", "cas asks before each such run"),
    ] {
        cas.own_policy(policy);
        denying(&NO_SANDBOX, || cas.say("/run")).exits(3).prints("").says(words);
        cas.say("/run").ok().prints("ran\n");
    }
}

#[test]
fn only_allowed_models_are_offered_and_requests_fit_the_token_limits() {
    let server = Server::new(|request| match request.body.is_null() {
        true => Reply::body(r#"{"data": [{"id": "mock"}, {"id": "large"}]}"#),
        false => Reply::body(crate::harness::wire::completion("Hi")),
    });
    let cas = Cas::with(&server)
        .under("[models]\nallow = ['mock']\ninput-tokens = 600\noutput-tokens = 70");
    assert!(cas.say("/model").ok().stdout.ends_with("available: mock\n"));
    cas.say("/model large").exits(3).says("It allows: mock");

    cas.put("Notes", "document", &"A line of the notes.\n".repeat(500));
    cas.say("what do the notes say?").ok().says("does not fit");
    assert_eq!(server.last_ask()["max_tokens"], 70);
    cas.pipe(&["-p", "what is this?"], "x".repeat(2000)).exits(3).says("models.input-tokens");
    assert_eq!(server.asks().len(), 1);
}

#[test]
fn a_denied_provider_is_not_mistaken_for_a_missing_model() {
    let cas = Cas::using("openai-compatible", &Server::saying(&["Hi"]).url);
    cas.under("[ceiling]\nhttp = []").say("hello").exits(3).says("ceiling.http");
}

#[test]
fn a_guest_cannot_name_another_host_or_hold_more_than_the_limit_in_a_request() {
    let server = Server::new(|_| Reply::body("page"));
    let url = &server.url;
    let cas = Cas::new().having("probe", &guest("probe"), &format!("{PROBE}http = ['{url}']"));
    cas.say(&format!("/probe fetch-with {url} host elsewhere.example")).exits(1);
    cas.say(&format!("/probe upload {url} {}", 65 << 20)).exits(1);
    assert!(server.requests().is_empty());
    cas.say(&format!("/probe fetch-with {url} x-host a; upload {url} 1000")).ok();
    assert_eq!(cas.audit("--event request")[1]["bytes"], 1000);
}

#[test]
fn a_provider_gets_no_address_from_a_variable_above_the_ceiling() {
    let address = |cas: &Cas| {
        let all = cas.run(&["--providers", "--json"]).ok().json();
        all.as_array().unwrap().iter().find(|it| it["name"] == "ollama").unwrap()["address"].clone()
    };
    assert_eq!(address(&Cas::new()), "http://127.0.0.1:1");
    assert_eq!(address(&Cas::new().under("ceiling.variables = []")), "http://127.0.0.1:11434");
}
