//! Runs one Lua 5.1 script. The host makes an instance for each, and loads the script first.

mod declared;
mod entries;
mod host;
mod json;
mod services;
mod verdict;

use std::{cell::RefCell, io::Write};

use cas_sdk::{
    Error, ErrorKind,
    command::{self, Invocation, Reply},
    hook::{self, Event, Verdict},
    script::{self, Declaration},
    tool::{self, Call, Output},
};
use declared::Declared;
use omnilua::{FromLua, Function, HostHooks, IntoLuaMulti, Lua, LuaString, LuaVersion, Table};

const BOM: &[u8] = "\u{feff}".as_bytes();

struct Engine;

cas_sdk::export!(script, Engine);
cas_sdk::export!(command, Engine);
cas_sdk::export!(tool, Engine);
cas_sdk::export!(hook, Engine);

thread_local! {
    /// The table `core` of `api.lua`, once a script is loaded. It keeps its interpreter alive.
    static CORE: RefCell<Option<Table>> = const { RefCell::new(None) };
}

impl script::Guest for Engine {
    fn load(file: String, source: Vec<u8>) -> Result<Declaration, Error> {
        let source = source.strip_prefix(BOM).unwrap_or(&source);
        if source.contains(&0) {
            return Err(Error::invalid(format!("{file}:1: it has a NUL byte; save it as UTF-8")));
        }
        let declaration = start(&file, source).map_err(|Failure(message)| {
            Failure(if message.starts_with(&file) { message } else { format!("{file}: {message}") })
        })?;
        Ok(declaration)
    }
}

impl command::Guest for Engine {
    fn run(Invocation { command, text, input, .. }: Invocation) -> Reply {
        command::say(readable(call(&loaded()?, "command", (command, text, input))?)?)
    }
}

impl tool::Guest for Engine {
    fn run(Call { name, arguments, .. }: Call) -> Result<Output, Error> {
        Ok(output(&call::<Table>(&loaded()?, "tool", (name, arguments))?)?)
    }
}

impl hook::Guest for Engine {
    fn handle(event: Event) -> Result<Verdict, Error> {
        let json = readable(call(&loaded()?, "hook", event.json)?)?;
        Ok(verdict::parse(&json)?)
    }
}

struct Failure(String);

impl From<omnilua::Error> for Failure {
    fn from(error: omnilua::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<Failure> for Error {
    fn from(Failure(message): Failure) -> Self {
        Self::new(ErrorKind::Failed, "lua", message)
    }
}

fn start(file: &str, source: &[u8]) -> Result<Declaration, Failure> {
    let declared = Declared::read(source).map_err(|why| Failure(format!("{file}:{why}")))?;
    let hooks = HostHooks::new().stdout(|bytes| std::io::stdout().write_all(bytes));
    let lua = Lua::with_hooks_versioned(hooks, LuaVersion::V51)?;
    let compile = |code: &str| lua.load(code).set_name("=cas").into_function();
    let host = host::functions(&lua)?;
    lua.load(include_str!("library.lua")).set_name("=cas").exec()?;
    let core: Table = compile(include_str!("api.lua"))?.call(&host)?;
    compile(include_str!("services.lua"))?.call::<_, ()>((&host, &core))?;
    let events = lua.create_table()?;
    for (event, steers) in declared.events {
        events.set(event, steers)?;
    }
    compile(include_str!("agent.lua"))?.call::<_, ()>((&core, events))?;
    let core: Table = call(&core, "load", (lua.create_string(source)?, file))?;
    let declaration = entries::declaration(&core, declared.capabilities)?;
    CORE.set(Some(core));
    Ok(declaration)
}

fn loaded() -> Result<Table, Error> {
    CORE.with_borrow(Clone::clone).ok_or_else(|| Error::failed("no script is loaded"))
}

/// Calls one of the functions of `core`.
fn call<T: FromLua>(core: &Table, name: &str, arguments: impl IntoLuaMulti) -> Result<T, Failure> {
    let function: Function = core.get(name)?;
    match function.call::<_, (Option<LuaString>, Option<T>)>(arguments)? {
        (None, Some(result)) => Ok(result),
        (message, _) => Err(Failure(message.map(readable).transpose()?.unwrap_or_default())),
    }
}

fn output(result: &Table) -> Result<Output, Failure> {
    Ok(Output { data: result.get("data")?, ..Output::from(readable(result.get("text")?)?) })
}

/// Lua's strings are bytes, and a script may well cut a character in two.
fn readable(text: LuaString) -> Result<String, Failure> {
    Ok(String::from_utf8_lossy(&text.as_bytes()?).into_owned())
}
