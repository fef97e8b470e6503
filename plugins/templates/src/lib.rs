//! `/template`, which makes a new tab from a prepared text without asking a model.

mod choice;
mod date;
mod library;

use cas_sdk::{
    Error,
    command::{self, Block, Invocation, Reply, say},
    completer::{self, Completion},
    workspaces,
};

use crate::library::Library;

struct Templates;
cas_sdk::export!(command, Templates);
cas_sdk::export!(completer, Templates);

impl command::Guest for Templates {
    fn run(Invocation { text: words, .. }: Invocation) -> Reply {
        let library = Library::find();
        let names = library.names();
        let list = format!("templates: {}", names.join(", "));
        if words.is_empty() {
            return say(list);
        }
        let unknown = || Error::usage(format!("no one template is called \"{words}\"; {list}"));
        let (name, title) = choice::choose(&names, &words).ok_or_else(unknown)?;
        let (file_name, text) = library.read(name)?;
        let text = text.replace("{{date}}", &date::today()).replace("{{title}}", &title);
        // Given a file's name for the kind, the host guesses the kind and the language.
        Ok(vec![Block::Tab(workspaces::create(&title, &format!("./{file_name}"), &text)?)])
    }
}

impl completer::Guest for Templates {
    fn complete(_command: Option<String>, typed: String) -> Result<Vec<Completion>, Error> {
        let (names, typed) = (Library::find().names(), typed.to_lowercase());
        let offer = |text| Completion { text, description: "a new tab from this template".into() };
        Ok(names.into_iter().filter(|name| name.contains(&typed)).map(offer).collect())
    }
}
