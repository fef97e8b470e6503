//! `cas channel`: lists channels, and pairs and unpairs senders.

use cas_api::{Code, Error};
use cas_channels::{CODE_MINUTES, key};
use cas_grpc::local::Folder;
use cas_policy::{Effect, audit::Event};
use cas_store::{Store, channels::Mailbox};
use serde_json::json;

use crate::{
    args::serve::ChannelCommand,
    config::ChannelConfig,
    console,
    wiring::{
        Setup,
        channels::{ConnectionInputs, find, offered},
        open_store,
    },
};

const UNSERVED: &str = "no backend is running; `cas serve` connects it";

pub async fn run(setup: &Setup, command: ChannelCommand, json: bool) -> Result<(), Error> {
    if !setup.has_usual_store() {
        return Err(Error::usage(
            Code::Usage,
            "channels belong to the backend, so leave out --db and --memory",
        ));
    }
    let (store, is_served) =
        (open_store(setup.store.as_deref())?, Folder::of(&setup.cas_home).connect().await.is_ok());
    match command {
        ChannelCommand::List => list(setup, &store, is_served, json),
        ChannelCommand::Pair { channel } => {
            let plugin_set = setup.plugin_set()?;
            let entry = find(&plugin_set, &channel)?.1;
            let unset = || {
                Error::usage(Code::NotSetUp, format!("{} is not set up", entry.name))
                    .hint(&entry.setup)
            };
            setup.host_permissions().current()?.check(&Effect::Channel(&entry.name))?;
            let config = settings(setup, &entry.name).ok_or_else(unset)?;
            ConnectionInputs::gather(&plugin_set, &entry.name, config, &setup.user_home)?;
            let code = cas_channels::new_code(&store, &key(&entry.name, &config.app_id))?;
            if !is_served {
                console::note(&format!("{}: {UNSERVED}", entry.name));
            }
            console::note(&format!(
                "Send this to the bot within {CODE_MINUTES} minutes. Whoever does can do all that you can in cas."
            ));
            if json {
                console::print_json(&json!({ "code": code }))
            } else {
                console::print_table([[format!("/pair {code}")]])
            }
        }
        ChannelCommand::Unpair { channel, sender } => {
            let (channel, permissions) = (&channel.to_lowercase(), setup.host_permissions());
            let log = || {
                permissions.current()?.record(Event::Pairing {
                    channel,
                    sender: &sender,
                    paired: false,
                })
            };
            let unset =
                || Error::usage(Code::NotSetUp, format!("config.toml has no [channels.{channel}]"));
            let config = settings(setup, channel).ok_or_else(unset)?;
            cas_channels::unpair(&store, &key(channel, &config.app_id), &sender, log)?;
            let is_listed = config.allow.contains(&sender);
            console::note(&format!(
                "unpaired {sender}{}",
                if is_listed { ", whom `allow` in config.toml still admits" } else { "" }
            ));
            Ok(())
        }
    }
}

fn settings<'s>(setup: &'s Setup, name: &str) -> Option<&'s ChannelConfig> {
    setup
        .config
        .channels
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, config)| config)
}

fn list(setup: &Setup, store: &Store, is_served: bool, json: bool) -> Result<(), Error> {
    let plugin_set = setup.plugin_set()?;
    let all = offered(&plugin_set).into_iter().map(|(_, entry)| entry.name.clone());
    let names: std::collections::BTreeSet<_> =
        all.chain(setup.config.channels.keys().map(|it| it.to_lowercase())).collect();
    let (mut rows, mut objects) = (Vec::new(), Vec::new());
    for name in names {
        let config = settings(setup, &name);
        let key = key(&name, config.map_or("", |it| &it.app_id));
        let (contacts, unsent) = store.read(|read| {
            Ok::<_, Error>((read.contacts(&key)?, read.posts(Mailbox::Out, &key)?.len()))
        })?;
        let state = match config
            .map(|config| ConnectionInputs::gather(&plugin_set, &name, config, &setup.user_home))
        {
            None => "not set up".into(),
            Some(Err(error)) => error.to_string(),
            Some(Ok(_)) if !is_served => UNSERVED.into(),
            Some(Ok(_)) if contacts.state.is_empty() => "connecting".into(),
            Some(Ok(_)) => contacts.state,
        };
        let allow = config.map_or(&[][..], |it| &it.allow);
        rows.push([
            name.clone(),
            state.trim_start_matches(&format!("{name}: ")).replace('\n', ". "),
        ]);
        let senders = [("paired", &contacts.paired[..]), ("allowed", allow)]
            .into_iter()
            .filter(|(_, all)| !all.is_empty());
        rows.extend(
            senders.map(|(how, all)| [String::new(), format!("{how}: {}", all.join(", "))]),
        );
        rows.extend((unsent > 0).then(|| [String::new(), format!("waiting to be sent: {unsent}")]));
        objects.push(json!({ "name": name, "state": state, "paired": contacts.paired, "allowed": allow, "unsent": unsent }));
    }
    if json { console::print_json(&objects) } else { console::print_table(rows) }
}
