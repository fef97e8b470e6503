//! The bundled plugins that read a message, a program or a page.

#[path = "../../plugins/conductor/src/lib.rs"]
mod conductor_plugin;
#[path = "../../plugins/lua/src/declared.rs"]
mod declared;
#[path = "../../plugins/intents/src/lib.rs"]
pub mod intents_plugin;
#[path = "../../plugins/runners/src/lib.rs"]
mod runners_plugin;
#[path = "../../plugins/web/src/lib.rs"]
mod web_plugin;

use cas_signing::Capabilities;
use declared::Declared;
use real_sdk::{
    advisor::{self, Occasion},
    command::{self, Block, Invocation, Reply},
    intent,
    runner::{self, Source},
    tool,
};

use crate::{
    input::{fields, text, texts},
    stand_in::{
        http::{RESPONSE, Response},
        state::VALUES,
        workspaces::{CREATED, LIST},
    },
};

const ACTIONS: [&str; 8] = ["close", "run", "undo", "redo", "combine", "edit", "create", "chat"];

fn run<G: command::Guest>(_: G, command: &str, word: &str) -> Reply {
    let (command, text, args) = (command.to_owned(), word.to_owned(), vec![word.to_owned()]);
    G::run(Invocation { command, text, args, input: None })
}

pub fn intents(bytes: &[u8]) {
    fn check<G: intent::Guest>(_: G, message: &str) {
        let proposals = G::propose(message.to_owned());
        assert!(proposals.iter().all(|it| ACTIONS.contains(&it.action.as_str())));
        assert_eq!(G::propose(format!("\u{feff}{message}")), proposals);
        for kind in ["document", "list", "code"] {
            G::name_tab(kind.to_owned(), message.to_owned());
        }
    }
    check(intents_plugin::intent(), &text(bytes));
}

/// A text, its fence's tag and its name.
pub fn runners(bytes: &[u8]) {
    fn read<G: runner::Guest>(_: G, source: Source) -> [Option<String>; 2] {
        let launch = G::plan(source.clone()).expect("there is a plan or none");
        [G::recognise(source).map(|it| it.name), launch.map(|it| it.file)]
    }
    let [content, tag, name] = texts(bytes);
    let (content, tag) = (content.replace('\r', ""), Some(tag).filter(|tag| !tag.is_empty()));
    let [unix, windows] = ["\n", "\r\n"].map(|end| {
        let content = content.replace('\n', end);
        read(runners_plugin::runner(), Source { content, tag: tag.clone(), name: name.clone() })
    });
    assert_eq!(unix, windows);
}

/// An address, the response's headers and its body.
pub fn browse(bytes: &[u8]) {
    let [address, headers, body] = fields(bytes);
    RESPONSE.set(Response::new(200, &text(headers), body, usize::MAX));
    CREATED.set(None);
    let reply = run(web_plugin::command(), "browse", &text(address));
    let title = CREATED.take();
    assert_eq!(reply.is_ok(), title.is_some());
    assert!(title.is_none_or(|it| !it.trim().is_empty() && !it.contains(char::is_control)));

    fn fetch<G: tool::Guest>(_: G, url: &str) -> Option<String> {
        let arguments = serde_json::json!({ "url": url }).to_string();
        G::run(tool::Call { name: "web_fetch".into(), arguments, room: 200 }).ok().map(|it| it.text)
    }
    RESPONSE.set(Response::new(200, &text(headers), body, usize::MAX));
    assert!(fetch(web_plugin::tool(), &text(address)).is_none_or(|text| text.len() <= 200));
}

/// A message and a list.
pub fn conductor(bytes: &[u8]) {
    fn advise<G: advisor::Guest>(_: G, kind: &str, message: &str) {
        let (action, kind, message) = ("create".into(), Some(kind.into()), message.into());
        let occasion = Occasion { action, kind, language: None, message, extras: Vec::new() };
        G::advise(occasion).expect("its own state can be read");
    }
    let [message, list] = texts(bytes);
    VALUES.set(Default::default());
    for kind in ["code", "document", "document", "document", "document"] {
        advise(conductor_plugin::advisor(), kind, &message);
    }
    LIST.set(list.clone());
    for block in run(conductor_plugin::command(), "today", "").expect("the tab can be read") {
        if let Block::Items(items) = block {
            assert!(items.iter().all(|it| list.contains(it.as_str()) || it.ends_with(" more")));
        }
    }
}

pub fn lua_header(bytes: &[u8]) {
    let read = |source: &[u8]| Declared::read(source).map(|it| (it.capabilities, it.events));
    let _ = read(bytes).map(|(settings, _)| settings.parse::<Capabilities>());
    let script = text(bytes).replace('\r', "");
    assert_eq!(read(script.replace('\n', "\r\n").as_bytes()), read(script.as_bytes()));
    let (settings, _) = read(script.as_bytes()).unwrap_or_default();
    for (setting, line) in settings.lines().zip(script.lines()) {
        assert!(setting.is_empty() || line.trim().starts_with("--"), "it keeps its line's number");
    }
}
