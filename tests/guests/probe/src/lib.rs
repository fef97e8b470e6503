//! A plugin that does whatever a test tells it to. As a command it takes orders that are separated
//! by `;`. It is an intent and a script engine too.

use std::{
    cell::RefCell,
    hint::black_box,
    net::{TcpStream, ToSocketAddrs, UdpSocket},
    time::Instant,
};

use cas_sdk::{
    Error,
    command::{self, Block, Invocation, Reply},
    exec, files, http, intent, model, script, state, ui, workspaces,
};

struct Probe;

cas_sdk::export!(command, Probe);
cas_sdk::export!(intent, Probe);
cas_sdk::export!(script, Probe);

thread_local! {
    /// A script is a list of orders.
    static SCRIPT: RefCell<Option<String>> = const { RefCell::new(None) };
}

impl command::Guest for Probe {
    fn run(invocation: Invocation) -> Reply {
        let orders = SCRIPT.with_borrow(Clone::clone).unwrap_or(invocation.text.clone());
        orders.split(';').map(|order| obey(order.trim(), &invocation)).collect()
    }
}

fn obey(order: &str, invocation: &Invocation) -> Result<Block, Error> {
    let (verb, rest) = order.split_once(' ').unwrap_or((order, ""));
    let (first, second) = rest.split_once(' ').unwrap_or((rest, ""));
    let active = || workspaces::active()?.ok_or_else(|| Error::invalid("no tab"));
    let done = |()| String::new();
    Ok(Block::Markdown(match verb {
        "args" => format!("{} {:?} {:?}", invocation.command, invocation.args, invocation.input),
        "table" => return Ok(Block::table(["名", "b"], [["a|\n\x1b[31mb".into(), "1".into()]])),
        "tabs" => {
            return Ok(Block::Items(workspaces::tabs()?.into_iter().map(|t| t.title).collect()));
        }
        "read" => workspaces::read(&active()?.id)?,
        "create" => workspaces::create(first, "document", second).map(drop).map(done)?,
        "update" => workspaces::update(&active()?.id, &rest.replace('|', "\n")).map(done)?,
        "ask" => model::ask(&model::Question::new(rest))?.text,
        "fetch" => http::Request::get(rest).send()?.text()?,
        "put" => http::Request::new("put", first).body(second).send()?.status().to_string(),
        "send" => http::Request::new(first, second).send()?.text()?,
        "upload" => {
            let body = vec![b'x'; second.parse().unwrap_or(0)];
            http::Request::new("put", first).body(body).send()?.text()?
        }
        "fetch-with" => {
            let (name, value) = second.split_once(' ').unwrap_or_default();
            http::Request::get(first).header(name, value).send()?.text()?
        }
        "header" => format!("{:?}", http::Request::get(first).send()?.header(second)),
        "tcp" => TcpStream::connect(rest).is_ok().to_string(),
        "udp" => {
            UdpSocket::bind("127.0.0.1:0").and_then(|it| it.send_to(b"x", rest)).is_ok().to_string()
        }
        "lookup" => (rest, 80).to_socket_addrs().is_ok().to_string(),
        "save" => files::write(first, second.as_bytes()).map(done)?,
        "hoard" => {
            black_box(vec![1u8; rest.parse::<usize>().unwrap_or(0) << 20].leak()).len().to_string()
        }
        "burn" => {
            let start = Instant::now();
            while start.elapsed().as_millis() < rest.parse().unwrap_or(0) {}
            "burnt".into()
        }
        "set" => state::set(first, second).map(done)?,
        "unset" => state::remove(rest).map(done)?,
        "get" => format!("{:?} of {:?}", state::get(rest)?, state::keys()?),
        "cat" => String::from_utf8_lossy(&files::read(rest)?).into_owned(),
        "ls" => {
            files::entries(rest)?.iter().map(|it| format!("{}:{} ", it.name, it.kind)).collect()
        }
        "exec" | "exec-here" => {
            let directory = (verb == "exec-here").then(|| "docs".into());
            let job = exec::Job::new(first, &["-c", second]);
            let output = exec::run(&exec::Job { input: Some("in".into()), directory, ..job })?;
            format!("{} {:?} {:?}", output.status, output.stdout, output.stderr)
        }
        "progress" => {
            ui::progress(rest, 1, 4);
            String::new()
        }
        "confirm" => ui::confirm(rest)?.to_string(),
        "choose" => format!("{:?}", ui::choose("Which?", &[first.into(), second.into()])?),
        "try" => return Ok(obey(rest, invocation).unwrap_or(Block::Markdown("all is well".into()))),
        "hide" => obey(rest, invocation).map_or("hidden", |_| "done").into(),
        "log" => {
            eprintln!("{rest}");
            String::new()
        }
        "panic" => panic!("{rest}"),
        "spin" => loop {
            black_box(0);
        },
        "eat" => loop {
            black_box(vec![1u8; 64 << 20].leak());
        },
        "flood" => "x".repeat(5 << 20),
        "chatter" => loop {
            eprintln!("{}", "x".repeat(1 << 16));
        },
        "fail" => return Err(Error::failed(rest)),
        _ => order.into(),
    }))
}

impl intent::Guest for Probe {
    fn propose(message: String) -> Vec<intent::Proposal> {
        assert!(!message.contains("poison"), "poisoned");
        (message == "schließen").then(|| intent::Proposal::new("close")).into_iter().collect()
    }

    fn name_tab(_: String, _: String) -> Option<intent::Outline> {
        None
    }
}

impl script::Guest for Probe {
    fn load(file: String, source: Vec<u8>) -> Result<script::Declaration, Error> {
        SCRIPT.set(String::from_utf8(source).ok());
        let name = file.trim_end_matches(".probe").into();
        let commands = vec![script::CommandEntry { name, description: file, bare: None }];
        let (tools, hooks, settings, capabilities) = Default::default();
        Ok(script::Declaration { commands, tools, hooks, settings, capabilities })
    }
}
