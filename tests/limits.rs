//! Input that never ends, or never comes.

use std::{fs, os::unix::fs::symlink, process::Command};

use serde_json::json;

use crate::harness::{Cas, Ran, Server, model::Model};

#[test]
fn a_file_of_cas_s_own_that_is_a_device_a_pipe_or_too_large_is_refused_by_name() {
    let server = Server::saying(&["Hi"]);
    for file in ["config.toml", "installed/index.json", "secrets.toml", "cas.redb", "policy.toml"] {
        for kind in ["device", "pipe", "large"] {
            let cas = Cas::with(&server);
            let path = cas.write(&format!("home/.cas/{file}"), "");
            let cas = if file == "policy.toml" {
                cas.set("CAS_POLICY", path.to_str().unwrap())
            } else {
                cas
            };
            fs::remove_file(&path).unwrap();
            match kind {
                "device" => symlink("/dev/zero", &path).unwrap(),
                "pipe" => assert!(
                    Command::new("mkfifo")
                        .args(["-m", "600"])
                        .arg(&path)
                        .status()
                        .unwrap()
                        .success()
                ),
                _ => cas_os::access::file_options(0o600)
                    .write(true)
                    .create(true)
                    .open(&path)
                    .unwrap()
                    .set_len(1 << 40)
                    .unwrap(),
            }
            let ran = cas.say("hello");
            assert!(
                matches!(ran.status, Some(1..=3)) && ran.stderr.contains(file),
                "{file} as a {kind}: {ran:?}"
            );
        }
    }
}

#[test]
fn an_editor_s_line_without_an_end_is_refused() {
    let cas = Cas::new();
    let child = cas.binary().arg("acp").stdin(fs::File::open("/dev/zero").unwrap()).spawn();
    Ran::from(child.unwrap()).exits(1).says("max line length");
}

#[test]
fn too_many_images_or_calls_are_refused() {
    let model = Model::playing(
        "openai-compatible",
        vec![json!(vec![json!(["glob", { "pattern": "*" }]); 1001])],
    );
    let cas = Cas::with(&model.server);
    cas.run(&["-p", "go", "--agent"]).exits(1).says("more than 1000 calls");

    cas.write("project/big.png", [&b"\x89PNG\r\n\x1a\n"[..], &vec![0; 9 << 20]].concat());
    let args = [&["-p", "what is this?"][..], &["--attach", "big.png"].repeat(5)].concat();
    cas.run(&args).exits(1).says("40 MiB of images");
}
