use cas_sdk::{
    Error,
    command::{self, Invocation, Reply, say},
    completer::{self, Completion},
};

const COLOURS: [&str; 3] = ["green", "grey", "red"];

struct Plugin;

cas_sdk::export!(command, Plugin);
cas_sdk::export!(completer, Plugin);

impl command::Guest for Plugin {
    fn run(invocation: Invocation) -> Reply {
        say(format!("You picked {}.", invocation.text))
    }
}

impl completer::Guest for Plugin {
    fn complete(_command: Option<String>, typed: String) -> Result<Vec<Completion>, Error> {
        let fitting = COLOURS.into_iter().filter(|colour| colour.starts_with(&typed));
        Ok(fitting.map(|it| Completion { text: it.into(), description: String::new() }).collect())
    }
}
