//! Generates the gRPC schema and its Rust code from the types in `cas-api`, which are the only
//! source. Run it with `cargo run -p cas-schema`; a test fails if its output is stale.
//!
//! A struct becomes a message, an enum without data an enum, and any other enum a message with a
//! `oneof`. A doc comment may have one line that starts with `gRPC:`.
//!
//! | on | line | meaning |
//! |---|---|---|
//! | a type, or a variant with fields | `gRPC: Name` | the name of its message |
//! | the same | `gRPC: Name + string report` | also has a field with the result of `report()` |
//! | a variant with one field | `gRPC: Type name` | the type and name of its field in the `oneof` |
//! | an action | `gRPC: Method(Request a b) -> Reply` | its method; `a` and `b` name a tuple's fields |
//!
//! `backend.proto.in` has what exists only on the wire. `numbers.txt` records every field number that
//! was ever used, so that none changes or gets a second meaning.

mod generate;
mod numbers;
mod source;

use std::{error::Error, fs, path::Path};

use prost::Message;

use crate::{generate::Generator, numbers::Numbers};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const NUMBERS: &str = "../grpc/numbers.txt";

fn main() -> Result<()> {
    outputs()?
        .iter()
        .try_for_each(|(name, bytes)| Ok(fs::write(Path::new(ROOT).join(name), bytes)?))
}

/// Returns each generated file's path and content.
fn outputs() -> Result<[(&'static str, Vec<u8>); 5]> {
    let (root, scratch) = (Path::new(ROOT), tempfile::tempdir()?);
    let mut numbers = Numbers::parse(&fs::read_to_string(root.join(NUMBERS))?);
    let types = source::read(&root.join("../api/src"))?;
    let (proto, conversions) = Generator::new(&types, &mut numbers).run()?;
    fs::write(scratch.path().join("cas.proto"), &proto)?;
    let schema = protox::compile(["cas.proto"], [scratch.path()])?;
    numbers.record(&schema.file[0])?;
    let descriptors = schema.encode_to_vec();
    let builder = tonic_prost_build::configure().build_transport(false).out_dir(&scratch);
    builder.emit_rerun_if_changed(false).compile_fds(schema)?;
    Ok([
        ("../grpc/cas.proto", proto.into()),
        (NUMBERS, numbers.to_string().into()),
        ("../grpc/src/generated/convert.rs", conversions.into()),
        ("../grpc/src/generated/cas.v1.bin", descriptors),
        ("../grpc/src/generated/cas.v1.rs", fs::read(scratch.path().join("cas.v1.rs"))?),
    ])
}

#[test]
fn the_generated_files_are_fresh() {
    for (name, bytes) in outputs().unwrap() {
        let is_fresh = fs::read(Path::new(ROOT).join(name)).unwrap() == bytes;
        assert!(is_fresh, "{name} is stale; run `cargo run -p cas-schema`");
    }
}
