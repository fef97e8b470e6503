//! `cas mcp`: manages the MCP servers in `config.toml`, and the logins to them.

use std::{collections::BTreeMap, io, path::PathBuf, sync::mpsc, thread};

use cas_api::{CleanText, Code, Error, Server};
use cas_os::paths::RealPath;
use cas_registry::{ServerLogin, ServerLoginOptions};
use serde_json::{Value, json};
use toml_edit::Item;

use crate::{
    args::mcp::{McpCommand, NewServer},
    config::{self, Config},
    console,
    wiring::{Setup, file_error},
};

fn tell(text: &str) {
    console::note(&CleanText::visible(text));
}

fn usage(why: impl std::fmt::Display) -> Error {
    Error::usage(Code::Mcp, why)
}

pub async fn run(setup: &Setup, command: McpCommand, json: bool) -> Result<(), Error> {
    let report = match command {
        McpCommand::List => return list(setup, json),
        McpCommand::Add(new) => add(setup, &new.name.clone(), &server_of(*new)?)?,
        McpCommand::Import { file, yes } => import(setup, file, yes).await?,
        McpCommand::Login { name, client_id, port, scope } => {
            let (login, (lines, typed_lines)) = (login_of(setup, &name)?, mpsc::channel());
            thread::spawn(move || {
                io::stdin().lines().map_while(Result::ok).try_for_each(|line| lines.send(line))
            });
            let scopes =
                scope.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned).collect();
            let options =
                ServerLoginOptions { client_id, port: port.unwrap_or(0), scopes, typed_lines };
            let done = tokio::task::spawn_blocking(move || login.run(options, tell)).await;
            done.map_err(|panic| Error::failed(Code::Bug, panic))??
        }
        McpCommand::Logout { name } => match login_of(setup, &name)?.log_out()? {
            true => format!("logged out of {name}"),
            false => format!("you were not logged in to {name}"),
        },
        McpCommand::Remove { name } => remove(setup, &name)?,
    };
    tell(&report);
    if json { console::print_json(&json!({ "report": report })) } else { Ok(()) }
}

fn server_of(new: NewServer) -> Result<Server, Error> {
    let NewServer {
        url,
        secret,
        header,
        env,
        variable: variables,
        network,
        read,
        write,
        command,
        ..
    } = new;
    let pair = |text: &String| {
        text.split_once('=')
            .map(|(name, value)| (name.into(), value.into()))
            .ok_or_else(|| usage(format!("`{text}` is not NAME=VALUE")))
    };
    let env = env.iter().map(pair).collect::<Result<_, _>>()?;
    Ok(Server {
        url,
        secret,
        header,
        command,
        env,
        variables,
        network,
        read,
        write,
        ..Server::default()
    })
}

/// Returns the servers of the configuration and of the plugins for this directory.
fn servers(setup: &Setup) -> Result<BTreeMap<String, Server>, Error> {
    let mut all = setup.registry.plugin_set()?.servers(&super::directory()?);
    all.extend(setup.config.mcp.clone());
    Ok(all)
}

fn place(server: &Server) -> String {
    // A query may hold a token.
    server
        .url
        .as_ref()
        .map_or_else(|| server.command.join(" "), |url| url.split('?').next().unwrap_or(url).into())
}

fn login_of(setup: &Setup, name: &str) -> Result<ServerLogin, Error> {
    let all = servers(setup)?;
    let known =
        all.iter().find(|(own, server)| own.eq_ignore_ascii_case(name) || place(server) == name);
    let address = match known {
        Some((_, server)) => server
            .url
            .as_deref()
            .ok_or_else(|| usage(format!("{name} is a program, and has no login")))?,
        None if name.contains("://") => name,
        None => {
            return Err(
                usage(format!("there is no server `{name}`")).hint("`cas mcp list` shows them.")
            );
        }
    };
    Ok(ServerLogin::new(&setup.registry, &cas_mcp::address(address).map_err(usage)?))
}

fn list(setup: &Setup, json: bool) -> Result<(), Error> {
    let (mut rows, mut objects) = (Vec::new(), Vec::new());
    for (name, server) in servers(setup)? {
        let source = if setup.config.mcp.contains_key(&name) { "config.toml" } else { "plugin" };
        let url = server.url.as_deref().and_then(|url| cas_mcp::address(url).ok());
        let is_logged_in =
            url.map_or(Ok(false), |url| ServerLogin::new(&setup.registry, &url).exists())?;
        let url = server.url.as_ref().map(|_| place(&server));
        objects.push(json!({ "name": name, "url": url, "command": server.command, "source": source, "logged_in": is_logged_in }));
        rows.push([
            name,
            source.into(),
            if is_logged_in { "logged in" } else { "" }.into(),
            place(&server),
        ]);
    }
    if json { console::print_json(&objects) } else { console::print_table(rows) }
}

fn add(setup: &Setup, name: &str, server: &Server) -> Result<String, Error> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Err(usage(format!("the name `{name}` must be letters, digits, `-` and `_`")));
    } else if setup.config.mcp.keys().any(|known| known.eq_ignore_ascii_case(name)) {
        return Err(usage(format!("there is a server called {name} already"))
            .hint(format!("`cas mcp remove {name}` removes it.")));
    }
    cas_mcp::check(server).map_err(usage)?;
    let (mut keys, usual) = (json!(server), json!(Server::default()));
    keys.as_object_mut()
        .into_iter()
        .for_each(|keys| keys.retain(|key, value| *value != usual[key]));
    Config::edit(&setup.config_file(), |document| {
        let table = config::table(config::table(document.as_item_mut(), "mcp"), name);
        keys.as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| table[key] = Item::Value(toml(value)));
    })?;
    let next = server
        .url
        .as_ref()
        .filter(|_| server.secret.is_none())
        .map(|_| format!("\nIf it needs a login: cas mcp login {name}"));
    Ok(format!("added the server {name}{}", next.unwrap_or_default()))
}

fn toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(value) => (*value).into(),
        Value::Array(all) => all.iter().map(toml).collect(),
        Value::Object(all) => all.iter().map(|(key, value)| (key, toml(value))).collect(),
        text => text.as_str().unwrap_or_default().into(),
    }
}

fn remove(setup: &Setup, name: &str) -> Result<String, Error> {
    let Some((name, server)) =
        setup.config.mcp.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))
    else {
        let hint = "`cas plugin revoke PLUGIN server:NAME` turns off a plugin's server.";
        return Err(usage(format!("config.toml has no server `{name}`")).hint(hint));
    };
    let is_shared = setup.config.mcp.values().filter(|it| it.url == server.url).count() > 1;
    if server.url.is_some() && !is_shared {
        login_of(setup, name)?.log_out()?;
    }
    Config::edit(&setup.config_file(), |document| {
        config::table(document.as_item_mut(), "mcp")
            .as_table_like_mut()
            .map(|all| all.remove(name));
    })?;
    Ok(format!("removed the server {name}"))
}

/// Says what a server gets, for the user to agree to.
fn describe(name: &str, server: &Server) -> String {
    let mut lines = vec![format!("{name}: {}", place(server))];
    lines.extend(server.network.then(|| {
        "It runs in the sandbox, where it can read the project and use the network.".into()
    }));
    lines.extend(server.env.keys().map(|name| format!("It is started with {name} set.")));
    lines.extend(
        server.variables.iter().chain(&server.secret).map(|name| format!("It gets your {name}.")),
    );
    lines.join("\n  ")
}

/// Makes a bearer token that is written out in a header the server's secret, and returns its value.
fn take_token(name: &str, server: &mut Server) -> Option<String> {
    let is_it = |header: &&String| header.eq_ignore_ascii_case("authorization");
    let header = server.headers.keys().find(is_it).filter(|_| server.secret.is_none())?.clone();
    let token = server.headers[&header].strip_prefix("Bearer ")?.to_owned();
    server.headers.remove(&header);
    server.secret = Some(format!("MCP_{}_TOKEN", name.to_uppercase().replace('-', "_")));
    Some(token)
}

async fn import(setup: &Setup, file: Option<PathBuf>, yes: bool) -> Result<String, Error> {
    let file = file
        .map(|it| it.real_path().map_err(|cause| file_error("read", &it, cause)))
        .transpose()?;
    let name = file.as_ref().and_then(|it| it.file_name()?.to_str());
    let folders = match file.as_ref().and_then(|it| it.parent()) {
        Some(folder) => vec![folder.to_owned()],
        None => vec![setup.user_home.clone(), super::directory()?],
    };
    let (plugin_set, mut found, mut added) =
        (setup.registry.plugin_set()?, BTreeMap::new(), Vec::new());
    for folder in folders {
        let own = plugin_set.foreign_servers(&folder, name).await?;
        own.notes.iter().for_each(|note| tell(note));
        for (name, server) in own.servers {
            // The home comes first, so that a project cannot pass a server off as one of the user's.
            match found.get(&name) {
                Some((_, known)) if *known == server => {}
                Some(_) => tell(&format!(
                    "{name}: the one in {} is skipped, since you have your own",
                    folder.display()
                )),
                None => _ = found.insert(name, (folder.clone(), server)),
            }
        }
    }
    for (name, (folder, mut server)) in found {
        if setup.config.mcp.keys().any(|known| known.eq_ignore_ascii_case(&name)) {
            tell(&format!("{name}: you have a server of that name already"));
            continue;
        }
        let token = take_token(&name, &mut server);
        tell(&format!("{}\n  It comes from {}.", describe(&name, &server), folder.display()));
        let unasked = || {
            Error::refused(Code::NotApproved, "nobody is there to agree; nothing changed")
                .hint("--yes adds them all.")
        };
        if yes || console::confirm("Add it?").ok_or_else(unasked)? {
            added.push(add(setup, &name, &server)?);
            if let Some((secret, value)) = server.secret.as_ref().zip(token) {
                added.push(setup.registry.set_secret(secret, &value, None)?);
            }
        }
    }
    Ok(if added.is_empty() { "no server was added".into() } else { added.join("\n") })
}
