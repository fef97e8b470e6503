//! Keys and signatures of both algorithms, checked against OpenSSL in both directions.

use std::fs;

use crate::harness::{Cas, Ran};

const SM2: &str = "-digest sm3 -pkeyopt distid:1234567812345678";

fn openssl(cas: &Cas, args: &str) -> Ran {
    Ran::from(cas.command("sh").args(["-c", &format!("openssl {args}")]).spawn().unwrap())
}

#[test]
fn openssl_and_cas_accept_each_other_s_keys_and_signatures() {
    for (algorithm, options) in [("ed25519", ""), ("sm2", SM2)] {
        for maker in ["cas", "openssl"] {
            let cas = Cas::new();
            if maker == "cas" {
                cas.plugin(&format!("keygen --out acme.key --algorithm {algorithm}")).ok();
            } else {
                openssl(&cas, &format!("genpkey -algorithm {algorithm} -out acme.key")).ok();
                openssl(&cas, "pkey -in acme.key -pubout -out acme.key.pub").ok();
            }
            let cas = cas.trusting("acme");
            cas.hello("hello.wasm", "1.0.0", "", "acme");
            let verified = cas.plugin("verify hello.wasm --json").ok().json();
            let hash =
                openssl(&cas, "pkey -pubin -in acme.key.pub -outform DER | openssl sha256 -r").ok();
            assert_eq!(
                verified["signatures"][0]["fingerprint"],
                format!("sha256:{}", &hash.stdout[..64])
            );

            // The digest is that of the file before it was signed.
            cas.plugin("pack in.wasm --out bare.wasm").ok();
            openssl(&cas, "sha256 -binary -out digest bare.wasm").ok();
            let digest = fs::read(cas.path("project/digest")).unwrap();
            assert_eq!(verified["digest"], hex::encode(&digest));
            cas.write("project/message", [b"cas package 1\0".as_slice(), &digest].concat());
            let package = fs::read(cas.path("project/hello.wasm")).unwrap();
            let ours = String::from_utf8_lossy(&package).rsplit('"').nth(1).unwrap().to_owned();
            cas.write("project/ours", hex::decode(ours).unwrap());
            let verify = format!(
                "pkeyutl -verify -rawin {options} -pubin -inkey acme.key.pub -sigfile ours"
            );
            openssl(&cas, &format!("{verify} -in message")).ok();
            openssl(&cas, &format!("{verify} -in digest")).exits(1);

            for (signed, status) in [("message", 0), ("digest", 3)] {
                openssl(
                    &cas,
                    &format!(
                        "pkeyutl -sign -rawin {options} -inkey acme.key -in {signed} -out theirs"
                    ),
                )
                .ok();
                let signature = hex::encode(fs::read(cas.path("project/theirs")).unwrap());
                let key = &verified["signatures"][0]["key"];
                let list = serde_json::json!({ "format": 1, "signatures": [{ "key": key, "signature": signature }] });
                let bare = fs::read(cas.path("project/bare.wasm")).unwrap();
                cas.write(
                    "project/theirs.wasm",
                    super::bad_input::with_section(bare, "cas.signatures", &list.to_string()),
                );
                cas.plugin("verify theirs.wasm").exits(status);
            }
        }
    }
}
