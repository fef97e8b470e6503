//! Each bad package gets a message that names its cause, and changes nothing.

use std::fs;

use cas_signing::SigningKey;
use wasm_encoder::{ComponentSection, CustomSection};

use crate::harness::{
    Cas,
    plugins::{guest, manifest, program},
};

const COMMAND: &str = "commands = [{ name = 'hello' }]\n";

pub fn with_section(mut bytes: Vec<u8>, name: &str, text: &str) -> Vec<u8> {
    CustomSection { name: name.into(), data: text.as_bytes().into() }
        .append_to_component(&mut bytes);
    bytes
}

fn importing(import: &str) -> Vec<u8> {
    let component = format!(
        r#"(component (import "{import}" (instance)) (instance $run) (export "wasi:cli/run@0.2.0" (instance $run)))"#
    );
    wat::parse_str(component).unwrap()
}

#[test]
fn a_bad_package_is_refused_with_its_cause_and_changes_nothing() {
    let cas = Cas::new().trusting("acme");
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    cas.plugin("install hello.wasm --yes").ok();
    cas.hello("hello.wasm", "2.0.0", "", "acme");
    cas.plugin("pack in.wasm --out bare.wasm").ok();
    let [good, bare] =
        ["hello", "bare"].map(|it| fs::read(cas.path(&format!("project/{it}.wasm"))).unwrap());
    let mut altered = good.clone();
    altered[100] ^= 1;

    // `cas plugin pack` would refuse these, so they are made as another tool might.
    let key: SigningKey = cas.read("project/acme.key").parse().unwrap();
    let text = manifest("acme/hello", "2.0.0", COMMAND);
    let signed = |wasm: Vec<u8>, text: &str| {
        cas_signing::sign(&with_section(wasm, "cas.manifest", text), &key).unwrap()
    };
    let unsigned = |text: &str| with_section(importing("x"), "cas.manifest", text);
    let invalid = [&importing("wasi:io/poll@0.2.0")[..], &[1, 3, 1, 2, 3]].concat();

    let before = cas.installed();
    for (bytes, cause) in [
        (Vec::new(), "not a WebAssembly component"),
        (b"<html>Not found</html>".to_vec(), "not a WebAssembly component"),
        (good[..good.len() / 2].to_vec(), "cut short"),
        (altered, "changed after it was signed"),
        (bare.clone(), "is not signed"),
        (importing("x"), "no manifest"),
        (with_section(good, "cas.manifest", &text), "more than one `cas.manifest`"),
        (with_section(bare, "cas.signatures", "{\"format\":2,\"signatures\":[]}"), "format 2"),
        (unsigned(&format!("{text}colour = 1")), "unknown field `colour`"),
        (unsigned(&format!("schema = 2\n{text}")), "schema 2"),
        (signed(guest("probe"), &text), "which its manifest does not declare"),
        (signed(importing("cas:camera/camera@0.1.0"), &text), "which this cas does not have"),
        (signed(importing("cas:ui/ui@0.2.0"), &text), "newer than the plugin API"),
        (signed(importing("cas:ui/ui@0.1.1"), &text), "newer than the plugin API"),
        (signed(importing("wasi:cli/stdout@0.3.0"), &text), "newer than WASI 0.2"),
        (
            signed(guest("program"), &format!("{text}roles = ['intent']")),
            "does not export cas:intent",
        ),
        (signed(guest("program"), &text.replace("acme/hello", "cas/lua")), "only for the bundled"),
        (signed(invalid, &text), "cannot be loaded"),
    ] {
        cas.write("project/bad.wasm", bytes);
        cas.plugin("install bad.wasm --yes").exits(3).says(cause);
        assert_eq!(cas.installed(), before, "{cause}");
    }
    fs::File::create(cas.path("project/bad.wasm")).unwrap().set_len(1 << 40).unwrap();
    cas.plugin("install bad.wasm --yes").exits(3).says("limit of 128 MiB");
    cas.plugin("install missing.wasm").exits(2).says("cannot read");
    cas.plugin("install http://127.0.0.1:1/a.wasm").exits(2).says("not http://");
    assert_eq!(cas.installed(), before);
    cas.say("hello").ok().prints("1.0.0\n");
}

#[test]
fn pack_tells_the_author_first_and_reads_a_manifest_as_editors_save_it() {
    let (cas, text) = (Cas::new(), manifest("acme/hello", "1.0.0", COMMAND));
    cas.pack("out.wasm", &guest("probe"), &text).exits(3).says("does not declare");
    cas.pack("out.wasm", &program("", ""), &text.replace("1.0.0", "1.0")).exits(2).says("line 2");
    let foreign =
        wat::parse_str(r#"(module (import "env" "f" (func)) (func (export "_start")))"#).unwrap();
    cas.pack("out.wasm", &foreign, &text).exits(3).says("no WASI preview 1 module");
    assert!(!cas.path("project/out.wasm").exists());

    cas.pack("clean.wasm", &program("", ""), &text).ok();
    cas.pack("saved.wasm", &program("", ""), &format!("\u{feff}{}", text.replace('\n', "\r\n")))
        .ok();
    let [clean, saved] =
        ["clean", "saved"].map(|it| fs::read(cas.path(&format!("project/{it}.wasm"))).unwrap());
    assert_eq!(clean, saved);
    wasmparser::Validator::new().validate_all(&clean).unwrap();
    cas.pack("out.wasm", &clean, &text).exits(3).says("has a manifest already");
}

#[test]
fn a_damaged_or_newer_index_is_never_overwritten() {
    let cas = Cas::new().trusting("acme");
    cas.put("Notes", "document", "still in reach");
    for (text, cause) in [("{\"format\":1,\"plug", "damaged"), ("{\"format\":2}", "format 2")] {
        cas.write("home/.cas/installed/index.json", text);
        cas.say("hello").exits(2).says(cause);
        assert_eq!(cas.cat("Notes"), "still in reach");
        cas.plugin("trust acme acme.key.pub").exits(2).says(cause);
        assert_eq!(cas.read("home/.cas/installed/index.json"), text);
    }
}
