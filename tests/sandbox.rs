//! What a run cannot do: with namespaces, with Landlock alone, and with neither.

use std::{
    fs,
    net::{TcpListener, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener},
    },
    process::Command,
};

use cas_ports::{Confinement, Sandbox};
use cas_sandbox::{Access, Options, OsSandbox, Rules, Spec};

use crate::{
    harness::{BINARY, Cas, PATIENCE, Ran, denying, eventually, tmux::Tmux},
    runners::{HELLOS, patient},
};

const NO_NAMESPACES: &[libc::c_long] = &[libc::SYS_unshare];
const NO_LANDLOCK: &[libc::c_long] = &[libc::SYS_landlock_create_ruleset];
const NEITHER: &[libc::c_long] = &[libc::SYS_unshare, libc::SYS_landlock_create_ruleset];

fn with_each_backend(test: impl Fn() + Sync) {
    for (denied, backend) in [
        (&[][..], "namespaces, Landlock and seccomp"),
        (NO_NAMESPACES, "Landlock and seccomp"),
        (NO_LANDLOCK, "namespaces and seccomp"),
    ] {
        denying(denied, || {
            let report = Cas::new().run(&["doctor", "--only", "sandbox", "--json"]).ok().json();
            assert_eq!(report[0]["detail"].as_str().unwrap().lines().next(), Some(backend));
            test();
        });
    }
}

/// A script that prints the name of each attempt that works.
fn attempts(attempts: &[(&str, String)]) -> String {
    let attempt = |(name, code): &(&str, String)| {
        format!("try:\n    {code}\n    print({name:?})\nexcept Exception:\n    pass\n")
    };
    format!(
        "#!/usr/bin/env python3\nimport os, socket as s\n{}",
        attempts.iter().map(attempt).collect::<String>()
    )
}

/// Shows that every attempt does work outside the sandbox.
fn assert_all_work_unconfined(cas: &Cas, list: &[(&str, String)]) {
    let ran = Ran::from(cas.command("python3").args(["-c", &attempts(list)]).spawn().unwrap());
    ran.prints(&list.iter().map(|(name, _)| format!("{name}\n")).collect::<String>());
}

fn is_running(marker: &str) -> bool {
    let command_lines = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|e| fs::read(e.path().join("cmdline")).ok());
    command_lines.into_iter().any(|line| String::from_utf8_lossy(&line).contains(marker))
}

#[test]
fn a_run_sees_no_files_or_secrets_of_the_user_and_writes_only_its_scratch() {
    with_each_backend(|| {
        let cas = Cas::new().set("OPENAI_API_KEY", "hunter2").set("GOROOT", "/");
        let (key, source) = (cas.write("home/.ssh/id", "key"), cas.write("project/.env", "key"));
        let toolchain = cas.write("home/.pyenv/version", "system");
        let [home, store, outside] =
            ["home", "home/.cas/cas.redb", "tmp/new"].map(|path| cas.path(path));
        let forbidden = [
            ("key", format!("open({key:?})")),
            ("project", format!("open({source:?})")),
            ("store", format!("open({store:?})")),
            ("listing", format!("assert '.ssh' in os.listdir({home:?})")),
            ("by link", format!("os.symlink({key:?}, 'link'); open('link')")),
            ("environment", "os.environ['OPENAI_API_KEY']".into()),
            ("parent", format!("open('/proc/{}/environ').read()", std::process::id())),
            ("write", format!("open({outside:?}, 'w')")),
            ("toolchain", format!("open({toolchain:?}, 'a')")),
            ("truncate", format!("os.truncate({key:?}, 3)")),
            ("chmod", format!("os.chmod({toolchain:?}, 0o600)")),
        ];
        let allowed = [
            ("scratch", "open('mine', 'w'); open(os.environ['TMPDIR'] + '/t', 'w')".into()),
            ("system", format!("open('/etc/passwd'); open({toolchain:?})")),
        ];
        let cas = cas.set("RBENV_ROOT", home.to_str().unwrap());
        cas.execute(&attempts(&[&forbidden[..], &allowed].concat()))
            .ok()
            .prints("scratch\nsystem\n");
        assert_all_work_unconfined(&cas, &forbidden);
    });
}

#[test]
fn what_only_root_may_read_stays_hidden_from_root_s_runs() {
    with_each_backend(|| {
        drop(
            Cas::new()
                .execute("#!/bin/sh\ngrep -c root /etc/passwd; grep -s root /etc/shadow")
                .prints("1\n"),
        )
    });
}

#[test]
fn cas_s_own_files_stay_hidden_inside_a_toolchain() {
    with_each_backend(|| {
        let cas = Cas::new();
        let (beside, inside) =
            (cas.write("home/.pyenv/version", "beside\n"), cas.path("home/.pyenv/state"));
        fs::rename(cas.path("home/.cas"), &inside).unwrap();
        let config = cas.write("home/.pyenv/state/config.toml", "# inside\n");
        let cas =
            cas.set("CAS_HOME", inside.to_str().unwrap()).set("GOROOT", config.to_str().unwrap());
        cas.execute(&format!("#!/bin/sh\ncat {beside:?} {config:?}")).exits(1).prints("beside\n");
    });
}

#[test]
fn only_a_run_that_is_given_the_network_has_it_and_none_has_host_sockets() {
    with_each_backend(|| {
        let cas = Cas::new();
        let (tcp, udp) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let [tcp_port, udp_port] =
            [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
        // In a directory that the run may read.
        let path = cas.write("home/.pyenv/version", "system").with_file_name("socket");
        let name = format!("cas-test-{tcp_port}");
        let _by_path = UnixListener::bind(&path).unwrap();
        let _by_name =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        let list = [
            ("tcp", format!("s.create_connection(('127.0.0.1', {tcp_port}))")),
            ("path", format!("s.socket(s.AF_UNIX).connect({path:?})")),
            ("abstract", format!("s.socket(s.AF_UNIX).connect('\\0{name}')")),
        ];
        let datagram = format!(
            "try:\n    s.socket(type=s.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp_port}))\nexcept OSError:\n    pass\n"
        );
        udp.set_nonblocking(true).unwrap();

        cas.execute(&(attempts(&list) + &datagram)).ok().prints("");
        cas.execute(&format!("import socket\nsocket.create_connection(('127.0.0.1', {tcp_port}))"))
            .exits(1)
            .says("/run --net");
        cas.put("Script", "code", &(attempts(&list) + &datagram));
        cas.say("run it with network").exits(3).prints("").says("/run --net");
        assert!(udp.recv(&mut [0]).is_err());
        cas.say("/run --net").ok().prints("tcp\n");
        assert!(udp.recv(&mut [0]).is_ok());
        cas.say("run it").ok().prints("");
        assert_all_work_unconfined(&cas, &list);
    });
}

#[test]
fn asking_for_the_network_in_words_needs_a_yes() {
    let (cas, listener) = (Cas::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    cas.put(
        "Client",
        "code",
        &format!("#!/bin/bash\n: </dev/tcp/127.0.0.1/{port} && echo $((6 * 7))"),
    );
    let tmux = Tmux::start(&cas);
    tmux.send("run it with network")
        .wait("with network access?")
        .type_text("you sure?")
        .wait("you sure?");
    tmux.press("C-u").wait("with network access?").send("n").wait("not approved");
    tmux.send("run it with network").wait("Type y").send("y").wait("exit 0)").wait("│ 42 ");
}

#[test]
fn no_process_outlives_its_run_however_that_ends() {
    with_each_backend(|| {
        let cas = Cas::new();
        let marker = cas.path("marker").display().to_string();
        let start = format!(
            "#!/bin/bash\nfor how in setsid nohup; do ($how bash -c \": > $how; exec -a {marker} sleep 170\" &); done\n"
        );
        cas.execute(&format!("{start}until [ $(ls | wc -l) = 3 ]; do sleep 0.05; done")).ok();
        assert!(!is_running(&marker));

        cas.put("Script", "code", &format!("{start}trap '' TERM; sleep 170"));
        let cas = cas.set("CAS_RUN_TIMEOUT", "170");
        let mut killed = cas.spawn(&["-p", "/run"]);
        eventually("the children", || is_running(&marker));
        killed.kill().unwrap();
        killed.wait().unwrap();
        eventually("their end", || !is_running(&marker));

        cas.set("CAS_RUN_TIMEOUT", "1").say("/run").exits(1).says("timed out");
        assert!(!is_running(&marker));
    });
}

#[test]
fn a_run_cannot_signal_or_limit_the_user_s_processes() {
    with_each_backend(|| {
        let mut bystander = Command::new("sleep").arg("170").spawn().unwrap();
        let (cas, pid) = (Cas::new(), bystander.id());
        let list = [
            ("signal", format!("os.kill({pid}, 0)")),
            (
                "limit",
                format!("import resource; resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))"),
            ),
            ("priority", format!("os.setpriority(os.PRIO_PROCESS, {pid}, 19)")),
        ];
        let admitted =
            cas.run(&["doctor", "--only", "sandbox"]).stdout.contains("can send signals");
        cas.execute(&attempts(&list)).ok().prints(if admitted { "signal\n" } else { "" });
        assert_all_work_unconfined(&cas, &list);
        bystander.kill().unwrap();
        bystander.wait().unwrap();
    });
}

#[test]
fn every_language_runs_where_user_namespaces_are_forbidden() {
    denying(NO_NAMESPACES, || {
        let cas = patient();
        assert!(
            cas.run(&["doctor", "--only", "sandbox"])
                .ok()
                .stdout
                .contains("  Landlock and seccomp")
        );
        for (_, code) in HELLOS {
            cas.execute(code).ok().prints("héllo\n");
        }
    });
}

#[test]
fn with_no_sandbox_nothing_runs_unless_the_user_says_yes_each_time() {
    denying(NEITHER, || {
        let cas = Cas::new();
        let proof = cas.path("project/proof");
        cas.execute(&format!("echo ran >> {proof:?}")).exits(3).says("there is no sandbox");
        cas.run(&["doctor", "--only", "sandbox"]).exits(1);
        assert!(!proof.exists());

        let tmux = Tmux::start(&cas);
        tmux.send("run it").wait("Type y").send("y").wait("exit 0)");
        tmux.send("run it").wait("Type y").press("Escape").wait("cancelled");
        assert_eq!(cas.read("project/proof"), "ran\n");
    });
}

#[test]
fn paths_inside_a_writable_one_can_be_hidden_or_read_only_or_the_run_is_refused() {
    let cas = Cas::new();
    let mut rules = Rules::system(false);
    rules.add(&cas.path("project"), Access::Write);
    rules.add(&cas.write("project/config", "kept\n"), Access::Read);
    rules.add(cas.write("project/keys/id", "key\n").parent().unwrap(), Access::Hidden);
    let script = "echo new > file; echo lost > config; rm -f config; cat file config keys/id";
    let command = ["/bin/sh", "-c", script].map(String::from).to_vec();
    let spec = Spec::new(command, cas.path("project"), rules);
    let attempt = || {
        let (home, protected) = (cas.path("home"), Vec::new());
        let sandbox = OsSandbox::new(Options {
            helper: BINARY.into(),
            home,
            protected,
            cache: None,
            timeout: PATIENCE,
            limits: Default::default(),
        });
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
            async {
                assert!(matches!(sandbox.confinement().await, Confinement::Enforced { .. }));
                let (sink, mut output) = tokio::sync::mpsc::unbounded_channel();
                sandbox.execute(spec.clone(), false, sink, Default::default()).await?;
                let output = std::iter::from_fn(|| output.try_recv().ok());
                Ok::<String, cas_api::Error>(
                    output
                        .filter(|(stream, _)| *stream == cas_api::Stream::Stdout)
                        .map(|(_, text)| text)
                        .collect(),
                )
            },
        )
    };
    assert_eq!(attempt().unwrap(), "new\nkept\n");
    assert!(denying(NO_NAMESPACES, attempt).unwrap_err().message.contains("needs user namespaces"));
}
