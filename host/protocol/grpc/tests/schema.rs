//! The generated code is what the schema gives, and no field's number ever gets a second meaning.
//! With `CAS_TEST_REDRAW=1` these write the files that they otherwise compare.

#![allow(clippy::unwrap_used, reason = "the helpers of a test may panic as well")]

use std::{collections::BTreeMap, env, fs, path::Path};

use prost::Message;
use prost_types::{DescriptorProto, FileDescriptorProto, FileDescriptorSet};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn compile(folder: &Path) -> FileDescriptorSet {
    protox::compile(["cas.proto"], [folder]).unwrap()
}

fn expect_file(name: &str, content: &[u8]) {
    let path = Path::new(ROOT).join(name);
    if env::var_os("CAS_TEST_REDRAW").is_some() {
        fs::write(&path, content).unwrap();
    }
    let advice = "run `CAS_TEST_REDRAW=1 cargo test -p cas-grpc --test schema`";
    assert!(fs::read(&path).unwrap() == content, "{name} is stale; {advice}");
}

/// Each field and each value of an enum, by `Owner.number`.
fn meanings(file: &FileDescriptorProto) -> BTreeMap<String, String> {
    let fields = |message: &DescriptorProto| {
        let meaning = |field: &prost_types::FieldDescriptorProto| {
            let kind = field.type_name.clone().unwrap_or(format!("{:?}", field.r#type()));
            let meaning = format!("{} {:?} {kind}", field.name(), field.label());
            (format!("{}.{}", message.name(), field.number()), meaning)
        };
        message.field.iter().map(meaning).collect::<Vec<_>>()
    };
    let values = file.enum_type.iter().flat_map(|owner| {
        (owner.value.iter())
            .map(|value| (format!("{}.{}", owner.name(), value.number()), value.name().to_owned()))
    });
    file.message_type.iter().flat_map(fields).chain(values).collect()
}

/// Adds what is new to `ever`, from which nothing is removed. Fails with a number that is reused.
fn record(ever: &mut BTreeMap<String, String>, file: &FileDescriptorProto) -> Result<(), String> {
    for (number, meaning) in meanings(file) {
        let first = ever.entry(number.clone()).or_insert(meaning.clone());
        if *first != meaning {
            return Err(format!("{number} was `{first}`; `{meaning}` needs a new number"));
        }
    }
    Ok(())
}

#[test]
fn the_generated_code_is_fresh() {
    let (schema, out) = (compile(ROOT.as_ref()), tempfile::tempdir().unwrap());
    expect_file("src/generated/cas.v1.bin", &schema.encode_to_vec());
    let generator = tonic_prost_build::configure().build_transport(false).out_dir(&out);
    generator.emit_rerun_if_changed(false).compile_fds(schema).unwrap();
    expect_file("src/generated/cas.v1.rs", &fs::read(out.path().join("cas.v1.rs")).unwrap());
}

#[test]
fn no_number_has_had_two_meanings() {
    let known = fs::read_to_string(Path::new(ROOT).join("numbers.txt")).unwrap();
    let lines = known.lines().map(|line| line.split_once(' ').unwrap());
    let mut ever = lines.map(|(number, meaning)| (number.into(), meaning.into())).collect();
    record(&mut ever, &compile(ROOT.as_ref()).file[0]).unwrap();
    let lines: String = ever.iter().map(|(number, it)| format!("{number} {it}\n")).collect();
    expect_file("numbers.txt", lines.as_bytes());
}

#[test]
fn a_number_cannot_come_back_after_its_field_was_removed() {
    let (folder, mut ever) = (tempfile::tempdir().unwrap(), BTreeMap::new());
    let mut with = |fields: &str| {
        let schema = format!("syntax = 'proto3'; message A {{ {fields} }}");
        fs::write(folder.path().join("cas.proto"), schema).unwrap();
        record(&mut ever, &compile(folder.path()).file[0])
    };
    assert_eq!([with("string a = 1;"), with("string b = 2;")], [Ok(()), Ok(())]);
    for reuse in ["string c = 1;", "bool b = 2;", "repeated string b = 2;"] {
        assert!(with(reuse).unwrap_err().contains("needs a new number"), "{reuse}");
    }
}
