//! A plugin whose command `board` uses every part of the screen.

use cas_sdk::{
    Error,
    command::{self, Invocation, Reply},
    completer::{self, Completion},
    form::{self, Field, Input, Value},
    notifications,
    screen::{self, Button, Item, Mark, Progress, Table, Tone, Widget},
};

struct Board;

cas_sdk::export!(command, Board);
cas_sdk::export!(completer, Board);

impl command::Guest for Board {
    fn run(invocation: Invocation) -> Reply {
        match invocation.text.trim() {
            "show" => show(),
            "form" => fill(),
            words => command::say(format!("heard {words}")),
        }
    }
}

impl completer::Guest for Board {
    fn complete(_command: Option<String>, typed: String) -> Result<Vec<Completion>, Error> {
        Ok(vec![Completion { text: format!("{typed}berry"), description: "a fruit".into() }])
    }
}

fn show() -> Reply {
    let button = |label: &str| Button { label: label.into(), command: format!("board {label}") };
    let columns: Vec<String> = vec!["Name".into(), "Size".into()];
    let widgets = [
        Widget::Markdown("Some **bold** words".into()),
        Widget::Items(vec![Item { text: "packed".into(), mark: Mark::Done }]),
        Widget::Table(Table { columns, rows: vec![vec!["*a|b*".into(), "7".into()]] }),
        Widget::Diff("-old\n+new\n".into()),
        Widget::Progress(Progress { label: "Load".into(), done: 1, total: 2 }),
        Widget::Buttons(vec![button("one"), button("two")]),
    ];
    screen::set_pane("main", "Board", &widgets)?;
    screen::set_status("state", "ready", Tone::Good)?;
    notifications::notify("Look here")?;
    command::say("shown")
}

fn fill() -> Reply {
    let field = |label: &str| Field { label: label.into(), input: Input::Text("usual".into()) };
    match form::fill("Places", &[field("From"), field("To")])?.as_deref() {
        Some([Value::Text(from), Value::Text(to)]) => command::say(format!("from {from} to {to}")),
        _ => command::say("no form"),
    }
}
