//! The record of every field number that the schema has ever had.

use std::{collections::BTreeMap, fmt};

use prost_types::FileDescriptorProto;

/// Maps `Owner.number` to the field's name, label and type. Nothing is ever removed.
#[derive(Default)]
pub struct Numbers(BTreeMap<String, String>);

impl Numbers {
    pub fn parse(text: &str) -> Self {
        let lines = text.lines().filter_map(|line| line.split_once(' '));
        Self(lines.map(|(key, meaning)| (key.into(), meaning.into())).collect())
    }

    /// Returns the number of a field or an enum's value. A new one gets the lowest unused number.
    pub fn of(&mut self, owner: &str, name: &str) -> u32 {
        let mut is_its = |number: &u32| {
            let meaning = self.0.entry(format!("{owner}.{number}")).or_insert_with(|| name.into());
            meaning.split(' ').next() == Some(name)
        };
        (1..).find(|number| is_its(number)).unwrap_or_default()
    }

    /// Adds the compiled schema's fields. Fails if one has a number that meant something else.
    pub fn record(&mut self, file: &FileDescriptorProto) -> Result<(), String> {
        let fields = file.message_type.iter().flat_map(|owner| {
            owner.field.iter().map(move |field| {
                let kind = field.type_name.clone().unwrap_or(format!("{:?}", field.r#type()));
                (owner.name(), field.number(), field.name(), format!(" {:?} {kind}", field.label()))
            })
        });
        let values = file.enum_type.iter().flat_map(|owner| {
            owner.value.iter().map(move |it| (owner.name(), it.number(), it.name(), String::new()))
        });
        for (owner, number, name, kind) in fields.chain(values) {
            let meaning = format!("{name}{kind}");
            let earlier = self.0.insert(format!("{owner}.{number}"), meaning.clone());
            if let Some(first) = earlier.filter(|it| it != name && *it != meaning) {
                return Err(format!(
                    "{owner}.{number} was `{first}`; `{meaning}` needs a new name"
                ));
            }
        }
        Ok(())
    }
}

impl fmt::Display for Numbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(key, meaning)| writeln!(f, "{key} {meaning}"))
    }
}

#[test]
fn a_number_cannot_come_back_after_its_field_was_removed() {
    let folder = tempfile::tempdir().unwrap();
    let with = |numbers: &mut Numbers, fields: &str| {
        let schema = format!("syntax = 'proto3'; message A {{ {fields} }}");
        std::fs::write(folder.path().join("a.proto"), schema).unwrap();
        numbers.record(&protox::compile(["a.proto"], [folder.path()]).unwrap().file[0])
    };
    for reuse in ["string c = 1;", "bool b = 2;", "repeated string b = 2;"] {
        let ever = &mut Numbers::default();
        assert_eq!([with(ever, "string a = 1;"), with(ever, "string b = 2;")], [Ok(()), Ok(())]);
        assert_eq!([ever.of("A", "b"), ever.of("A", "c")], [2, 3]);
        assert!(with(ever, reuse).unwrap_err().contains("needs a new name"), "{reuse}");
    }
}
