//! The host's capabilities as Lua functions, for the engine's Lua files alone. Each takes strings, and returns
//! a value, or nil and a message.

use std::hash::{BuildHasher, RandomState};

use cas_sdk::{Error, model, notifications, state, workspaces};
use omnilua::{IntoLua, Lua, LuaString, Result, Table, Variadic};

use crate::{json, services};

pub fn functions(lua: &Lua) -> Result<Table> {
    let table = lua.create_table()?;
    let list = |lua: &Lua, (): ()| match workspaces::tabs() {
        Ok(tabs) => Ok((Some(tab_list(lua, tabs)?), None)),
        Err(error) => Ok((None, Some(error.message))),
    };
    table.set("tabs", lua.create_function(list)?)?;
    add(lua, &table, "read", |[id]| workspaces::read(id))?;
    add(lua, &table, "create", |[title, kind, text]| workspaces::create(title, kind, text))?;
    add(lua, &table, "update", |[id, text]| workspaces::update(id, text).map(|()| true))?;
    add(lua, &table, "ask", |[prompt]| Ok(model::ask(&model::Question::new(prompt))?.text))?;
    add(lua, &table, "get", |[key]| state::get(key))?;
    add(lua, &table, "set", |[key, value]| state::set(key, value).map(|()| true))?;
    add(lua, &table, "remove", |[key]| state::remove(key).map(|()| true))?;
    add(lua, &table, "notify", |[text]| notifications::notify(text).map(|()| true))?;
    add(lua, &table, "status", services::status)?;
    add(lua, &table, "timer", services::timer)?;
    add(lua, &table, "shell", services::shell)?;
    add(lua, &table, "http", services::http)?;
    add(lua, &table, "settings", services::settings)?;
    add(lua, &table, "now", services::now)?;
    add(lua, &table, "utc_offset", services::utc_offset)?;
    json::add_functions(lua, &table)?;
    table.set("seed", f64::from(RandomState::new().hash_one(()) as u32 >> 1))?;
    Ok(table)
}

/// Lua's strings are bytes. What goes into a tab has to be right, so it is refused and not mended.
fn add<const N: usize, T: IntoLua + 'static>(
    lua: &Lua,
    table: &Table,
    name: &str,
    work: fn(&[String; N]) -> std::result::Result<T, Error>,
) -> Result<()> {
    let function = move |_: &Lua, arguments: Variadic<LuaString>| {
        let texts = arguments.iter().map(LuaString::to_str).collect::<Result<Vec<_>>>();
        let cut = || Error::invalid("the text is not UTF-8; string.sub may have cut a character");
        let texts = texts.ok().and_then(|texts| texts.try_into().ok()).ok_or_else(cut);
        Ok(match texts.and_then(|texts| work(&texts)) {
            Ok(value) => (Some(value), None),
            Err(error) => (None, Some(error.message)),
        })
    };
    table.set(name, lua.create_function(function)?)
}

fn tab_list(lua: &Lua, tabs: Vec<workspaces::Tab>) -> Result<Table> {
    let list = lua.create_table()?;
    for tab in tabs {
        let table = lua.create_table()?;
        table.set("id", tab.id)?;
        table.set("type", tab.kind)?;
        table.set("title", tab.title)?;
        table.set("active", tab.active)?;
        list.push(table)?;
    }
    Ok(list)
}
