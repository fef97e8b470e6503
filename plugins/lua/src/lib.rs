//! Runs one Lua 5.1 script. The host makes an instance for each, and loads the script first.

mod declared;
mod host;

use std::{cell::RefCell, io::Write};

use cas_sdk::{
    Error, ErrorKind,
    command::{self, Invocation, Reply},
    script::{self, CommandEntry, Declaration},
};
use declared::capabilities;
use omnilua::{FromLua, Function, HostHooks, IntoLuaMulti, Lua, LuaString, LuaVersion, Table};

const BOM: &[u8] = "\u{feff}".as_bytes();

struct Engine;

cas_sdk::export!(script, Engine);
cas_sdk::export!(command, Engine);

thread_local! {
    /// The function of `api.lua` that runs a command. It keeps its interpreter alive.
    static RUN: RefCell<Option<Function>> = const { RefCell::new(None) };
}

impl script::Guest for Engine {
    fn load(file: String, source: Vec<u8>) -> Result<Declaration, Error> {
        let source = source.strip_prefix(BOM).unwrap_or(&source);
        if source.contains(&0) {
            return Err(Error::invalid(format!("{file}:1: it has a NUL byte; save it as UTF-8")));
        }
        let commands = start(&file, source).map_err(|Failure(message)| {
            Failure(if message.starts_with(&file) { message } else { format!("{file}: {message}") })
        })?;
        let (tools, hooks, settings) = Default::default();
        Ok(Declaration { commands, tools, hooks, settings, capabilities: capabilities(source) })
    }
}

impl command::Guest for Engine {
    fn run(Invocation { command, text, input, .. }: Invocation) -> Reply {
        let run =
            RUN.with_borrow(Clone::clone).ok_or_else(|| Error::failed("no script is loaded"))?;
        command::say(readable(call(&run, (command, text, input))?)?)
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

fn start(file: &str, source: &[u8]) -> Result<Vec<CommandEntry>, Failure> {
    let hooks = HostHooks::new().stdout(|bytes| std::io::stdout().write_all(bytes));
    let lua = Lua::with_hooks_versioned(hooks, LuaVersion::V51)?;
    lua.load(include_str!("library.lua")).set_name("=cas").exec()?;
    let api = lua.load(include_str!("api.lua")).set_name("=cas").into_function()?;
    let (load, run): (Function, Function) = api.call(host::functions(&lua)?)?;
    let commands: Table = call(&load, (lua.create_string(source)?, file))?;
    RUN.set(Some(run));
    let entry = |number: u64| {
        let command: Table = commands.get(number as f64)?;
        let (name, description) = (readable(command.get("name")?)?, command.get("description")?);
        let bare = command.get::<_, Option<Table>>("bare")?.map(bare).transpose()?;
        Ok(CommandEntry { name, description: readable(description)?, bare })
    };
    (1..=commands.len()?).map(entry).collect()
}

/// Returns the patterns for what may follow a command's name where no slash leads it.
fn bare(patterns: Table) -> Result<Vec<String>, Failure> {
    (1..=patterns.len()?).map(|number| readable(patterns.get(number as f64)?)).collect()
}

/// Calls one of the two functions of `api.lua`.
fn call<T: FromLua>(function: &Function, arguments: impl IntoLuaMulti) -> Result<T, Failure> {
    match function.call::<_, (Option<LuaString>, Option<T>)>(arguments)? {
        (None, Some(result)) => Ok(result),
        (message, _) => Err(Failure(message.map(readable).transpose()?.unwrap_or_default())),
    }
}

/// Lua's strings are bytes, and a script may well cut a character in two.
fn readable(text: LuaString) -> Result<String, Failure> {
    Ok(String::from_utf8_lossy(&text.as_bytes()?).into_owned())
}
