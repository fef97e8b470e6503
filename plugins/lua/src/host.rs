//! The host's capabilities as Lua functions, for `api.lua` alone. Each takes strings, and returns
//! a value, or nil and a message.

use cas_sdk::{Error, model, workspaces};
use rilua::{LuaApi, LuaApiMut, LuaResult, RustFn, Val, vm::state::LuaState};

pub fn functions(lua: &mut impl LuaApiMut) -> LuaResult<Val> {
    let all: [(&str, RustFn); 5] = [
        ("tabs", |lua| answer(lua, tabs)),
        ("read", |lua| answer(lua, read)),
        ("create", |lua| answer(lua, create)),
        ("update", |lua| answer(lua, update)),
        ("ask", |lua| answer(lua, ask)),
    ];
    let table = lua.create_table();
    for (name, function) in all {
        lua.table_set_function(&table, name, function)?;
    }
    Ok(Val::Table(table.gc_ref()))
}

/// For the user to read. Lua's strings are bytes, and a script may well cut a character in two.
pub fn text(lua: &impl LuaApi, value: Val) -> String {
    String::from_utf8_lossy(bytes(lua.state(), value)).into_owned()
}

fn bytes(lua: &LuaState, value: Val) -> &[u8] {
    let Val::Str(string) = value else { return &[] };
    lua.gc.string_arena.get(string).map_or(&[], |string| string.data())
}

/// What goes into a tab has to be right, so it is not mended.
fn argument(lua: &LuaState, at: usize) -> Result<String, Error> {
    String::from_utf8(bytes(lua, lua.stack_get(lua.base + at)).to_vec())
        .map_err(|_| Error::invalid("the text is not UTF-8; string.sub may have cut a character"))
}

fn answer(lua: &mut LuaState, work: fn(&mut LuaState) -> Result<Val, Error>) -> LuaResult<u32> {
    let results = match work(lua) {
        Ok(value) => [value, Val::Nil],
        Err(error) => [Val::Nil, lua.create_string(error.message.as_bytes())],
    };
    results.into_iter().for_each(|value| lua.push(value));
    Ok(2)
}

fn tabs(lua: &mut LuaState) -> Result<Val, Error> {
    let (tabs, list) = (workspaces::tabs()?, lua.create_table());
    let fill = |lua: &mut LuaState| -> LuaResult<()> {
        for (number, tab) in (1..).zip(tabs) {
            let table = lua.create_table();
            let [id, kind, title] =
                [tab.id, tab.kind, tab.title].map(|text| lua.create_string(text.as_bytes()));
            for (key, value) in
                [("id", id), ("type", kind), ("title", title), ("active", Val::Bool(tab.active))]
            {
                let key = lua.create_string(key.as_bytes());
                table.raw_set(lua, key, value)?;
            }
            list.raw_set(lua, Val::Num(f64::from(number)), Val::Table(table.gc_ref()))?;
        }
        Ok(())
    };
    fill(lua).map_err(|error| Error::failed(error.to_string()))?;
    Ok(Val::Table(list.gc_ref()))
}

fn read(lua: &mut LuaState) -> Result<Val, Error> {
    let content = workspaces::read(&argument(lua, 0)?)?;
    Ok(lua.create_string(content.as_bytes()))
}

fn create(lua: &mut LuaState) -> Result<Val, Error> {
    let id = workspaces::create(&argument(lua, 0)?, &argument(lua, 1)?, &argument(lua, 2)?)?;
    Ok(lua.create_string(id.as_bytes()))
}

fn update(lua: &mut LuaState) -> Result<Val, Error> {
    workspaces::update(&argument(lua, 0)?, &argument(lua, 1)?).map(|()| Val::Nil)
}

fn ask(lua: &mut LuaState) -> Result<Val, Error> {
    let answer = model::ask(&model::Question::new(text(lua, lua.stack_get(lua.base))))?;
    Ok(lua.create_string(answer.text.as_bytes()))
}
