use cas_sdk::{
    Error,
    runner::{Guest, Language, Launch, Source},
};

struct Plugin;

cas_sdk::export!(runner, Plugin);

impl Guest for Plugin {
    fn recognise(source: Source) -> Option<Language> {
        let is_perl = source.tag.as_deref() == Some("perl") || source.name.ends_with(".pl");
        is_perl.then(|| Language { name: "perl".into(), extension: "pl".into() })
    }

    fn plan(source: Source) -> Result<Option<Launch>, Error> {
        Ok(Self::recognise(source).map(|language| Launch {
            language: language.name,
            file: "main.pl".into(),
            support: Vec::new(),
            programs: vec!["perl".into()],
            args: vec!["main.pl".into()],
            env: Vec::new(),
            extras: Vec::new(),
        }))
    }
}
