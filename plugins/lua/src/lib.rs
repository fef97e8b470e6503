//! Runs one Lua 5.1 script. The host makes an instance for each, and loads the script first.

mod host;

use std::cell::RefCell;

use cas_sdk::{
    Error, ErrorKind,
    command::{self, Invocation, Reply},
    script::{self, Declaration, Entry},
};
use rilua::{Function, Lua, LuaApiMut, LuaError, LuaResult, StdLib, Table, Val};

const BOM: &[u8] = "\u{feff}".as_bytes();

struct Engine;

cas_sdk::export!(script, Engine);
cas_sdk::export!(command, Engine);

thread_local! {
    /// The interpreter, and the function of `api.lua` that runs a command.
    static LOADED: RefCell<Option<(Lua, Function)>> = const { RefCell::new(None) };
}

impl script::Guest for Engine {
    fn load(file: String, source: Vec<u8>) -> Result<Declaration, Error> {
        let source = source.strip_prefix(BOM).unwrap_or(&source);
        if source.contains(&0) {
            return Err(Error::invalid(format!("{file}:1: it has a NUL byte; save it as UTF-8")));
        }
        let commands = start(&file, source).map_err(|error| {
            let message = error.to_string();
            let placed = if message.starts_with(&file) { "".into() } else { format!("{file}: ") };
            failure(placed + &message)
        })?;
        Ok(Declaration { commands, capabilities: capabilities(source), extras: Vec::new() })
    }
}

impl command::Guest for Engine {
    fn run(Invocation { command, text, .. }: Invocation) -> Reply {
        LOADED.with_borrow_mut(|loaded| {
            let (lua, run) = loaded.as_mut().ok_or_else(|| Error::failed("no script is loaded"))?;
            let arguments = [command, text].map(|text| lua.create_string(text.as_bytes()));
            let reply = call(lua, run, &arguments).map_err(|error| failure(error.to_string()))?;
            command::say(host::text(lua, reply))
        })
    }
}

fn start(file: &str, source: &[u8]) -> LuaResult<Vec<Entry>> {
    let libraries =
        StdLib::BASE | StdLib::COROUTINE | StdLib::STRING | StdLib::TABLE | StdLib::MATH;
    let mut lua = Lua::new_with(libraries)?;
    let api = lua.load_bytes(include_bytes!("api.lua"), "=cas")?;
    let natives = host::functions(&mut lua)?;
    let [Val::Function(load), Val::Function(run)] = lua.call_function(&api, &[natives])?[..] else {
        return Err(rilua::runtime_error("api.lua returns two functions"));
    };
    // The collector does not see Rust's variables.
    let registry = Table::from_gc_ref(lua.state_mut().registry);
    lua.table_raw_set(&registry, Val::Function(run), Val::Function(load))?;

    // With `=` the name is not shortened as a path would be.
    let chunk = Val::Function(lua.load_bytes(source, &format!("={file}"))?.gc_ref());
    let Val::Table(listed) = call(&mut lua, &Function::from_gc_ref(load), &[chunk])? else {
        return Err(rilua::runtime_error("api.lua lists the commands"));
    };
    let (listed, mut commands) = (Table::from_gc_ref(listed), Vec::new());
    for at in (1..=listed.raw_len(lua.state_mut())).step_by(2) {
        let name = listed.raw_get(lua.state_mut(), Val::Num(at as f64))?;
        let description = listed.raw_get(lua.state_mut(), Val::Num(at as f64 + 1.0))?;
        let [name, description] = [name, description].map(|value| host::text(&lua, value));
        commands.push(Entry { name, description, extras: Vec::new() });
    }
    LOADED.set(Some((lua, Function::from_gc_ref(run))));
    Ok(commands)
}

/// The functions of `api.lua` return as `pcall` does.
fn call(lua: &mut Lua, function: &Function, arguments: &[Val]) -> Result<Val, LuaError> {
    match lua.call_function(function, arguments)?[..] {
        [Val::Bool(true), value] => Ok(value),
        [_, message] => Err(rilua::runtime_error(host::text(lua, message))),
        _ => Err(rilua::runtime_error("api.lua returns two values")),
    }
}

/// Lines such as `-- cas: model = 4000`. Any other comment is only a comment.
fn capabilities(source: &[u8]) -> String {
    let declared = |line: &str| {
        let (mark, setting) = line.trim().strip_prefix("--")?.split_once(':')?;
        let key = setting.split_once('=')?.0.trim();
        let is_key = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphabetic());
        (mark.trim().eq_ignore_ascii_case("cas") && is_key).then(|| setting.trim().to_lowercase())
    };
    // A line for a line, so that an error in them has the script's line number.
    let source = String::from_utf8_lossy(source);
    let lines: Vec<_> = source.lines().map(|line| declared(line).unwrap_or_default()).collect();
    lines.join("\n").trim_end().to_owned()
}

fn failure(message: String) -> Error {
    Error::new(ErrorKind::Failed, "lua", message)
}
