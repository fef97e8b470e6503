//! Implements `/ingest` and `/reconnect`. The agent can use an MCP server while its tab is open.

use cas_agent::names::server_tool_names;
use cas_api::{Author, Code, Completed, Error, Kind, Outcome, Server};
use cas_ports::{Project, Toolbox};
use cas_store::{Tab, agent::ServerTab};
use cas_tabs::{contracts::Approved, transaction::Transaction};

use crate::{agent::project::project, turn::Turn};

const USAGE: &str =
    "usage: /ingest URL [--secret NAME [--header NAME]], or the name of a server in config.toml";

async fn listing(server: &dyn Toolbox, project: &Project) -> String {
    let name = server.name();
    let mut text = format!("# {name}\n\nThe tools of the MCP server `{}`:\n\n", server.place());
    let line = |name: String, about: &str| {
        format!("- `{name}`: {}\n", Vec::from_iter(about.split_whitespace()).join(" "))
            .replace('\0', "")
    };
    text.extend(server_tool_names(server).map(|(name, it)| line(name, &it.tool.description)));
    let Some(contents) = server.contents() else { return text };
    let prompts = contents
        .prompts(project)
        .await
        .iter()
        .map(|it| line(format!("/{name}:{}", it.name), &it.description));
    let prompts = String::from_iter(prompts);
    let resources = contents
        .resources(project)
        .await
        .into_iter()
        .map(|(uri, about)| line(format!("@{name}:{uri}"), &about));
    for (what, lines) in [("prompts", prompts), ("resources", resources.collect())] {
        text.extend((!lines.is_empty()).then(|| format!("\nIts {what}:\n\n{lines}")));
    }
    text
}

fn show(
    tx: &mut Transaction,
    name: String,
    server: Option<Server>,
    text: String,
) -> Result<Outcome, Error> {
    let mut all = tx.store.servers(&tx.session.id)?;
    let known = all.iter().position(|it| it.name == name).map(|at| all.remove(at).tab);
    let tab = known.map(|id| tx.store.tab(&id)).transpose()?.flatten();
    let tab = tab.unwrap_or_else(|| Tab::new(tx.session.id.clone(), &name, Kind::Document));
    let new = Approved::copied(text, Author::Plugin(name.clone()))?;
    all.push(ServerTab { name, tab: tab.id.clone(), server });
    tx.store.put_servers(&tx.session.id, all)?;
    tx.write(&tab, &new, "connected")
}

pub fn parse(words: &str) -> Option<Server> {
    let words: Vec<_> = words.split_whitespace().collect();
    let (url, options) = words.split_first().filter(|(url, _)| url.contains("://"))?;
    let mut server = Server { url: Some((*url).into()), ..Server::default() };
    for option in options.chunks(2) {
        match *option {
            ["--secret", name] => server.secret = Some(name.into()),
            ["--header", name] => server.header = Some(name.into()),
            _ => return None,
        }
    }
    Some(server)
}

pub fn server_tabs(turn: &Turn) -> Result<Vec<ServerTab>, Error> {
    turn.session.read_now(|read, own| {
        let mut all = read.servers(&own.id)?;
        all.retain(|it| read.tab(&it.tab).is_ok_and(|tab| tab.is_some_and(|tab| tab.open)));
        Ok(all)
    })
}

/// Returns the servers that the session has by an open tab alone, by name.
pub fn opened_servers(turn: &Turn) -> Result<Vec<(String, Server)>, Error> {
    Ok(server_tabs(turn)?.into_iter().filter_map(|it| Some((it.name, it.server?))).collect())
}

/// Connects to `server`, or else to the configured server `name`, and returns a list of what it has.
async fn connect(turn: &Turn, name: &str, server: Option<&Server>) -> Result<String, Error> {
    let (connector, project) = (&*turn.services.connector, project(turn)?);
    let gone =
        || Error::usage(Code::Command, format!("config.toml has no server {name}")).hint(USAGE);
    let configured = connector.configured(&project);
    let server = server.or(configured.get(name)).ok_or_else(gone)?;
    let connecting = turn.session.servers.connect(connector, (name, server), &project);
    turn.until_cancelled(async { Ok(listing(&*connecting.await?, &project).await) }).await
}

pub async fn ingest(turn: &Turn, words: &str) -> Result<Outcome, Error> {
    let server = match words.contains("://") {
        true => Some(parse(words).ok_or_else(|| Error::usage(Code::Command, USAGE))?),
        false => None,
    };
    let name = match &server {
        Some(server) => name_for(turn, server).await?,
        None => {
            let configured = turn.services.connector.configured(&*project(turn)?);
            let has_it = configured.contains_key(words);
            let similar = configured.keys().find(|it| !has_it && it.eq_ignore_ascii_case(words));
            similar.map_or(words, |it| it).to_owned()
        }
    };
    let text = connect(turn, &name, server.as_ref()).await?;
    turn.finish(move |tx| show(tx, name, server, text)).await
}

/// Returns a known server's name, or else its own, with a number added if that is taken.
async fn name_for(turn: &Turn, server: &Server) -> Result<String, Error> {
    let known = turn.session.read_now(|read, own| Ok(read.servers(&own.id)?))?;
    let has_same_url =
        |tab: &&ServerTab| tab.server.as_ref().is_some_and(|it| it.url == server.url);
    if let Some(same) = known.iter().find(has_same_url) {
        return Ok(same.name.clone());
    }
    let (connector, project) = (&turn.services.connector, project(turn)?);
    let greeted = turn.until_cancelled(connector.connect(None, server, &project)).await?;
    greeted.close().await;
    let own = greeted.name();
    let mut names =
        [own.to_owned()].into_iter().chain((2..).map(|number| format!("{own}{number}")));
    let is_free = |name: &String| {
        known.iter().all(|it| it.name != *name)
            && !connector.configured(&project).contains_key(name)
    };
    Ok(names.find(is_free).unwrap_or_default())
}

pub async fn reconnect(turn: &Turn, name: &str) -> Result<Outcome, Error> {
    let mut wanted = server_tabs(turn)?;
    wanted.retain(|it| name.is_empty() || it.name.eq_ignore_ascii_case(name));
    if wanted.is_empty() {
        return Err(Error::usage(Code::Command, "no such server is open as a tab")
            .hint("/ingest URL opens one."));
    }
    let (mut servers, mut failure) = (Vec::new(), None::<Error>);
    for ServerTab { name, server, .. } in wanted {
        match connect(turn, &name, server.as_ref()).await {
            Ok(text) => {
                servers.push(name.clone());
                turn.session.write(move |tx| show(tx, name, server, text)).await?;
            }
            Err(error) => failure = Some(failure.map_or(error.clone(), |first| first.hint(error))),
        }
    }
    match failure {
        Some(error) if servers.is_empty() => Err(error),
        Some(error) => Err(error.hint(Completed::Reconnected { servers })),
        None => turn.answer(Completed::Reconnected { servers }).await,
    }
}
