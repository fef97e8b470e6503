//! Turns off the bundled plugins that would answer in place of the tested one, or add to its screen.

use cas_api::Error;
use cas_registry::{Entry, PluginSet};
use cas_signing::Role;

/// Plugins with these roles work side by side.
const SHARED_ROLES: [Role; 4] = [Role::Command, Role::Completer, Role::Hook, Role::Tool];

/// A bundled plugin with the tested one's name is left alone, since that has already replaced it.
pub async fn disable(plugin_set: &PluginSet, tested: &Entry) -> Result<(), Error> {
    for bundled in plugin_set.packages().iter().filter(|it| it.is_bundled() && it.is_enabled()) {
        if only_watches(bundled) || competes(bundled, tested) || keeps_a_name(bundled, tested) {
            (plugin_set.switch(&bundled.name, false).await?.apply)()?;
        }
    }
    Ok(())
}

/// Whether it has hooks, and nothing that could change what the agent or the model does.
fn only_watches(entry: &Entry) -> bool {
    !entry.hooks().is_empty()
        && entry.hooks().iter().all(|hook| !hook.steer)
        && entry.roles().iter().all(|it| matches!(it, Role::Hook | Role::Command | Role::Completer))
}

fn competes(bundled: &Entry, tested: &Entry) -> bool {
    let roles = tested.roles();
    bundled.roles().iter().any(|role| roles.contains(role) && !SHARED_ROLES.contains(role))
}

/// Whether the bundled plugin would get the name of one of the tested plugin's commands or tools.
fn keeps_a_name(bundled: &Entry, tested: &Entry) -> bool {
    let yields = |entry: &Entry| entry.manifest().is_some_and(|manifest| manifest.yields);
    let has_command =
        |name: &str| bundled.commands().iter().any(|it| it.name.eq_ignore_ascii_case(name));
    let has_tool = |name: &str| bundled.tools().iter().any(|it| it.name.eq_ignore_ascii_case(name));
    let clashes = tested.commands().iter().any(|it| has_command(&it.name))
        || tested.tools().iter().any(|it| has_tool(&it.name));
    clashes && (yields(tested) || !yields(bundled))
}
