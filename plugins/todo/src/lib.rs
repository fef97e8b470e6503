//! Shows the agent's todo list in a pane. Each call has the whole list, so nothing is stored.

use cas_sdk::{
    Error,
    command::{self, Invocation, Reply, say},
    screen::{self, Button, Item, Mark, Progress, Widget},
    tool::{self, Call, Output},
};
use serde::Deserialize;

const PANE: &str = "todo";

#[derive(Deserialize)]
struct Arguments {
    items: Vec<Task>,
}

#[derive(Deserialize)]
struct Task {
    text: String,
    status: Status,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Todo,
    Active,
    Done,
}

struct Todo;
cas_sdk::export!(tool, Todo);
cas_sdk::export!(command, Todo);

impl tool::Guest for Todo {
    fn run(call: Call) -> Result<Output, Error> {
        let Arguments { items: tasks } = call.parse()?;
        if tasks.is_empty() {
            screen::remove_pane(PANE)?;
            return Ok("The list is empty.".into());
        }
        let total = tasks.len() as u64;
        let done = tasks.iter().filter(|task| task.status == Status::Done).count() as u64;
        let widgets = [
            Widget::Items(tasks.into_iter().map(item).collect()),
            Widget::Progress(Progress { label: "Done".into(), done, total }),
            Widget::Buttons(vec![Button { label: "Clear".into(), command: "todo clear".into() }]),
        ];
        screen::set_pane(PANE, "Todo", &widgets)?;
        let summary = format!("{done} of {total} done");
        let text = format!("The list is updated: {summary}.");
        Ok(Output { summary: Some(summary), ..Output::from(text) })
    }
}

impl command::Guest for Todo {
    fn run(invocation: Invocation) -> Reply {
        if invocation.text != "clear" {
            return Err(Error::usage("usage: /todo clear"));
        }
        screen::remove_pane(PANE)?;
        say("The todo list is cleared.")
    }
}

fn item(Task { text, status }: Task) -> Item {
    let mark = match status {
        Status::Todo => Mark::Todo,
        Status::Active => Mark::Active,
        Status::Done => Mark::Done,
    };
    Item { text, mark }
}
