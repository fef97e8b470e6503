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
        let why = "channels belong to the backend, so leave out --db and --memory";
        return Err(Error::usage(Code::Usage, why));
    }
    let (store, is_served) =
        (open_store(setup.store.as_deref())?, Folder::of(&setup.cas_home).connect().await.is_ok());
    match command {
        ChannelCommand::List => list(setup, &store, is_served, json),
        ChannelCommand::Pair { channel } => {
            let plugin_set = setup.plugin_set()?;
            let entry = find(&plugin_set, &channel)?.1;
            let why = format!("{} is not set up", entry.name);
            let unset = || Error::usage(Code::NotSetUp, why).hint(&entry.setup);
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
            let event = Event::Pairing { channel, sender: &sender, paired: false };
            let log = || permissions.current()?.record(event);
            let unset =
                || Error::usage(Code::NotSetUp, format!("config.toml has no [channels.{channel}]"));
            let config = settings(setup, channel).ok_or_else(unset)?;
            cas_channels::unpair(&store, &key(channel, &config.app_id), &sender, log)?;
            let is_listed = config.allow.contains(&sender);
            let caveat = if is_listed { ", whom `allow` in config.toml still admits" } else { "" };
            console::note(&format!("unpaired {sender}{caveat}"));
            Ok(())
        }
    }
}

fn settings<'s>(setup: &'s Setup, name: &str) -> Option<&'s ChannelConfig> {
    let mut channels = setup.config.channels.iter();
    channels.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, config)| config)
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
        let inputs =
            config.map(|it| ConnectionInputs::gather(&plugin_set, &name, it, &setup.user_home));
        let state = match inputs {
            None => "not set up".into(),
            Some(Err(error)) => error.to_string(),
            Some(Ok(_)) if !is_served => UNSERVED.into(),
            Some(Ok(_)) if contacts.state.is_empty() => "connecting".into(),
            Some(Ok(_)) => contacts.state,
        };
        let allow = config.map_or(&[][..], |it| &it.allow);
        let shown = state.trim_start_matches(&format!("{name}: ")).replace('\n', ". ");
        rows.push([name.clone(), shown]);
        for (how, all) in [("paired", &contacts.paired[..]), ("allowed", allow)] {
            if !all.is_empty() {
                rows.push([String::new(), format!("{how}: {}", all.join(", "))]);
            }
        }
        rows.extend((unsent > 0).then(|| [String::new(), format!("waiting to be sent: {unsent}")]));
        objects.push(json!({ "name": name, "state": state, "paired": contacts.paired, "allowed": allow, "unsent": unsent }));
    }
    if json { console::print_json(&objects) } else { console::print_table(rows) }
}
