//! `cas policy report`: what this machine runs, and under which policy.

use cas_api::Error;
use cas_os::access;
use cas_policy::RemoteStatus;
use cas_registry::Entry;
use serde_json::json;

use crate::{background::Background, console, wiring::Setup};

pub fn describe(
    RemoteStatus { url, version, confirmed, valid_until, problem, .. }: &RemoteStatus,
) -> String {
    let mut text = match version.zip(*confirmed) {
        Some((version, confirmed)) => format!("{url}: version {version}, fetched {confirmed:.0}"),
        None => format!("{url}: not fetched yet"),
    };
    text.extend(valid_until.map(|end| format!(", valid until {end:.0}")));
    text.extend(problem.iter().map(|problem| format!("; the last attempt: {problem}")));
    text
}

/// Reports also on a machine where cas has stopped, since an administrator most needs to find those.
pub async fn run(setup: &Setup, json: bool) -> Result<(), Error> {
    let (guard, plugin_set) = (setup.registry.guard(), setup.registry.plugin_set());
    let stopped =
        plugin_set.as_ref().map_err(Error::clone).and_then(|set| set.check_required()).err();
    let policy = guard.last_policy().unwrap_or_default();
    let remotes = Vec::from_iter(guard.remotes().unwrap_or_default().iter().map(|it| it.status()));
    let (log, collector) =
        (guard.log(&policy), crate::telemetry::collector(&policy, &setup.config).ok().flatten());
    let (head, sent) = (log.head(), collector.as_ref().map(|it| log.cursor(it).seq));
    let collector = collector.map(|it| it.url.origin().ascii_serialization());
    let (host, user, failure) = (
        access::host_name(),
        access::account().unwrap_or_else(access::user),
        Background::of(setup).export_failure(),
    );
    let plugin_set = plugin_set.or_else(|_| setup.registry.plugin_set_under(policy.clone()))?;
    let entries: Vec<&Entry> = if stopped.is_none() {
        plugin_set.entries().await.collect()
    } else {
        plugin_set.packages().iter().collect()
    };
    if json {
        let file = |it: &cas_policy::File| json!({ "file": it.path.to_string_lossy(), "trial": it.is_trial });
        return console::print_json(&json!({
            "format": 1,
            "time": jiff::Timestamp::now(),
            "host": host,
            "user": user,
            "cas": cas_grpc::VERSION,
            "system": format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            "stopped": stopped.map(|error| error.message),
            "policy": { "id": policy.id(), "files": Vec::from_iter(policy.all_files().map(file)), "remotes": remotes },
            "audit": { "file": log.file().to_string_lossy(), "seq": head.as_ref().map(|it| it.0), "hash": head.map(|it| it.1) },
            "telemetry": collector.map(|to| json!({ "collector": to, "sent": sent, "problem": failure })),
            "plugins": Vec::from_iter(entries.iter().map(|entry| plugin_set.json(entry))),
        }));
    }
    let mut facts = vec![("machine", format!("{user}@{host}, cas {}", cas_grpc::VERSION))];
    facts.extend(stopped.map(|error| ("stopped", error.message)));
    facts.push(("policy", policy.id().unwrap_or("none").into()));
    let local = policy.all_files().filter(|file| !file.is_remote || file.is_trial);
    facts.extend(
        local.map(|it| (if it.is_trial { "trial" } else { "file" }, it.path.display().to_string())),
    );
    facts.extend(remotes.iter().map(|remote| ("remote", describe(remote))));
    facts.extend(
        head.map(|(seq, hash)| {
            ("audit", format!("{seq} entries, and the last has the hash {hash}"))
        }),
    );
    let failure = failure.map(|why| format!("; {why}")).unwrap_or_default();
    facts.extend(
        collector
            .zip(sent)
            .map(|(to, sent)| ("collector", format!("{to} has {sent} entries{failure}"))),
    );
    console::print_table(facts.into_iter().map(|(name, value)| [name.into(), value]))?;
    for entry in entries {
        let required = if plugin_set.is_required(entry) { ", required" } else { "" };
        let mut text =
            format!("\n{} {} ({}{required})\n", entry.name, entry.version(), entry.status.name());
        text.extend(entry.digest().map(|digest| format!("  digest {digest}\n")));
        let rights = Vec::from_iter(entry.granted.iter().map(ToString::to_string));
        text.extend(match rights.len() {
            0 => None,
            count if entry.is_bundled() => {
                Some(format!("  bundled; rights granted: {count}, which --json lists\n"))
            }
            _ => Some(format!("  granted {}\n", rights.join(", "))),
        });
        console::print_visible(&text)?;
    }
    Ok(())
}
