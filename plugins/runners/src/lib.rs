//! Launch plans for six languages.

mod content;
mod recognise;

use cas_sdk::{
    Error,
    runner::{Guest, Language, Launch, Source},
};

struct Runners;

cas_sdk::export!(runner, Runners);

struct Recipe {
    language: &'static str,
    file: &'static str,
    programs: &'static [&'static str],
    /// They go before the file's name.
    args: &'static [&'static str],
    env: &'static [(&'static str, &'static str)],
}

const RECIPES: &[Recipe] = &[
    Recipe { language: "bash", file: "main.sh", programs: &["bash"], args: &[], env: &[] },
    Recipe {
        language: "python",
        file: "main.py",
        programs: &["python3", "python"],
        args: &["-u"],
        env: &[("PYTHONUTF8", "1"), ("PYTHONUSERBASE", "{home}/.local")],
    },
    Recipe { language: "javascript", file: "main.js", programs: &["node"], args: &[], env: &[] },
    Recipe {
        language: "ruby",
        file: "main.rb",
        programs: &["ruby"],
        args: &["-E", "UTF-8", "-r", "./unbuffered.rb"],
        env: &[],
    },
    Recipe {
        language: "go",
        file: "main.go",
        programs: &["go"],
        args: &["run"],
        env: &[("GOCACHE", "{cache}/go-build"), ("GOTOOLCHAIN", "local"), ("CGO_ENABLED", "0")],
    },
    Recipe {
        language: "powershell",
        file: "main.ps1",
        programs: &["pwsh", "powershell"],
        args: &["-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File"],
        env: &[
            ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
            ("POWERSHELL_UPDATECHECK", "Off"),
            ("POWERSHELL_DIAGNOSTICS_OPTOUT", "1"),
            ("DOTNET_EnableDiagnostics", "0"),
        ],
    },
];

/// Ruby buffers a piped stdout and has no flag against it.
const RUBY_PRELUDE: (&str, &str) = ("unbuffered.rb", "$stdout.sync = true\n");

impl Guest for Runners {
    fn recognise(source: Source) -> Option<Language> {
        let name = recognise::language(&source)?;
        let recipe = RECIPES.iter().find(|recipe| recipe.language == name);
        let extension = match (recipe, name.as_str()) {
            (Some(recipe), _) => recipe.file.trim_start_matches("main."),
            (_, "rust") => "rs",
            (_, "typescript") => "ts",
            (_, "csharp") => "cs",
            (_, "kotlin") => "kt",
            (_, "perl") => "pl",
            (_, other) => other,
        };
        Some(Language { extension: extension.into(), name })
    }

    fn plan(source: Source) -> Result<Option<Launch>, Error> {
        let language = recognise::language(&source).or_else(|| content::guess(&source.content));
        let recipe = RECIPES.iter().find(|recipe| Some(recipe.language) == language.as_deref());
        Ok(recipe.map(|recipe| {
            let is_module = recipe.language == "javascript" && content::is_module(&source.content);
            let file = if is_module { "main.mjs" } else { recipe.file };
            let prelude = Some(RUBY_PRELUDE).filter(|_| recipe.language == "ruby");
            Launch {
                support: prelude.iter().map(|&(name, text)| (name.into(), text.into())).collect(),
                language: recipe.language.into(),
                file: file.into(),
                programs: recipe.programs.iter().map(|&name| name.into()).collect(),
                args: recipe.args.iter().chain([&file]).map(|&arg| arg.into()).collect(),
                env: recipe.env.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
                extras: Vec::new(),
            }
        }))
    }
}
