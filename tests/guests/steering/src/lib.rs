//! Its command and its tool do what their text says. Its hook does what the setting `does` says.

use std::{cell::Cell, time::Duration};

use cas_sdk::{
    Error,
    command::{self, Block, Invocation, Reply, say},
    completer::{self, Completion},
    contents, conversation,
    hook::{self, Event, Verdict},
    notifications, process, project, screen, settings, shell, subagent, timers,
    tool::{self, Call, Image, Output},
};
use serde::Deserialize;

struct Steering;
cas_sdk::export!(command, Steering);
cas_sdk::export!(completer, Steering);
cas_sdk::export!(hook, Steering);
cas_sdk::export!(tool, Steering);

thread_local!(static COUNT: Cell<u32> = const { Cell::new(0) });

#[derive(Deserialize)]
struct Order {
    #[serde(default)]
    does: String,
}

fn obey(order: &str) -> Result<String, Error> {
    let (verb, rest) = order.split_once(' ').unwrap_or((order, ""));
    let done = |()| "done".to_owned();
    match verb {
        // It hides a refusal.
        "try" => obey(rest).or(Ok(String::new())),
        "count" => Ok(COUNT.replace(COUNT.get() + 1).to_string()),
        "crash" => panic!("as told"),
        "spin" => loop {
            std::hint::black_box(rest);
        },
        "sleep" => loop {
            std::thread::sleep(Duration::from_secs(3600));
        },
        "status" => screen::set_status("it", rest, screen::Tone::Plain).map(done),
        "button" => {
            let button = screen::Button { label: "Press".into(), command: rest.into() };
            screen::set_pane("it", "Pane", &[screen::Widget::Buttons(vec![button])]).map(done)
        }
        "notify" => notifications::notify(rest).map(done),
        "timer" => timers::set(rest, 0).map(done),
        "packed" => Ok(String::from_utf8_lossy(&contents::read(rest)?).into()),
        "messages" => {
            Ok(Vec::from_iter(conversation::messages(9)?.into_iter().map(|it| it.text)).join("|"))
        }
        "usage" => Ok(conversation::usage()?.output.to_string()),
        "shell" => Ok(shell::run(&shell::Job::new(rest))?.output),
        "shout" => {
            let text = String::from_utf8_lossy(&project::read(rest)?.content).to_uppercase();
            project::write(rest, &text).map(drop).map(done)
        }
        "subagent" => {
            let tools = Vec::from_iter(rest.split_whitespace());
            Ok(subagent::run(&subagent::Job::new("the errand", &tools))?.text)
        }
        "process" => {
            let is_new = process::start("sh", &[])?;
            process::write("sh", format!("{rest}\n").as_bytes())?;
            Ok(format!("{is_new} {}", String::from_utf8_lossy(&process::read("sh", 60_000)?)))
        }
        _ => Ok(String::new()),
    }
}

impl command::Guest for Steering {
    fn run(Invocation { text, .. }: Invocation) -> Reply {
        match text.trim_start_matches("try ").strip_prefix("task ") {
            Some(task) => Ok(vec![Block::Task(task.into())]),
            None => say(obey(&text)?),
        }
    }
}

impl completer::Guest for Steering {
    fn complete(_: Option<String>, typed: String) -> Result<Vec<Completion>, Error> {
        Ok(vec![Completion { text: typed + "!", description: String::new() }])
    }
}

impl hook::Guest for Steering {
    fn handle(event: Event) -> Result<Verdict, Error> {
        let Order { does } = settings::all()?;
        let said = obey(&does)?;
        Ok(Verdict {
            notice: (!does.is_empty()).then(|| format!("{} {said}", event.name)),
            ..Verdict::default()
        })
    }
}

impl tool::Guest for Steering {
    fn run(call: Call) -> Result<Output, Error> {
        let Order { does } = call.parse()?;
        if does != "picture" {
            return obey(&does).map(Output::from);
        }
        let image = Image { media_type: "image/png".into(), data: b"\x89PNG".into() };
        let (data, summary) = (Some(r#"{"width":3}"#.into()), Some("a picture".into()));
        Ok(Output { text: String::new(), images: vec![image], data, summary })
    }
}
