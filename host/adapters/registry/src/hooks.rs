//! Lists the hooks, keys and themes of a [`PluginSet`], from the index alone.

use std::{sync::Arc, time::Duration};

use cas_api::{Extensions, KeyBinding, Theme, command_message};
use cas_policy::Effect;
use cas_ports::Hook;
use cas_signing::{HookEntry, HookOrder, Right, ThemeEntry};

use crate::{Entry, PluginSet, Status};

const USUAL_TIMEOUT: u32 = 30;

impl PluginSet {
    /// Whether the plugin is enabled, and both its grant and the policy allow `right`.
    pub(crate) fn may(&self, entry: &Entry, right: &Right) -> bool {
        let is_within = |subject| self.policy.check(&subject, &Effect::Use(right)).is_ok();
        entry.serves(right)
            && (self.policy.id().is_none() || self.subject(entry).is_ok_and(is_within))
    }

    /// Lists the hooks by their `order`, and then as the plugins are listed, with required ones last. One that
    /// the user has turned off is left out. One that cannot run for another reason is kept, so that the user is told.
    pub(crate) async fn list_hooks(&self) -> Vec<Arc<Hook>> {
        let mut all = Vec::new();
        for entry in self.entries().await {
            // A file of the user's own must not be able to put a hook after the administrator's.
            let is_required = self.policy.manages(&entry.name);
            // Loading proves that the hooks which the index lists are those of the signed package.
            let is_unsound = is_required && self.load(entry).await.is_err();
            if is_unsound || matches!(entry.status, Status::Broken(_)) {
                let events = match is_unsound {
                    true => ["message", "request", "tool-call"].map(String::from).into(),
                    false => self.steered_events(entry),
                };
                let hook =
                    |event| (HookOrder::Normal, Arc::new(failing_hook(entry, event, is_required)));
                all.extend(events.into_iter().map(hook));
                continue;
            }
            for own
            @ HookEntry { event, steer, tools, timeout, needs_screen, needs_files, order } in
                entry.hooks()
            {
                let right = own.right();
                let is_blocked = !self.may(entry, &right);
                let is_revoked = |grant: &crate::index::Grant| grant.revoked.allows(&right);
                let is_off = matches!(entry.status, Status::Disabled | Status::Shadowed)
                    || self.index.grants.get(&entry.name).is_some_and(is_revoked)
                    || (entry.is_bundled() && !steer);
                if is_blocked && is_off {
                    continue;
                }
                let hook = Hook {
                    plugin: entry.name.clone(),
                    event: event.clone(),
                    steers: *steer,
                    tools: tools.clone(),
                    timeout: Duration::from_secs(timeout.unwrap_or(USUAL_TIMEOUT).into()),
                    needs_screen: *needs_screen,
                    needs_files: needs_files.clone(),
                    directory: entry
                        .manifest()
                        .and_then(|it| it.directory.as_ref())
                        .map(Into::into),
                    is_blocked,
                    is_required,
                    handler: Default::default(),
                };
                all.push((*order, Arc::new(hook)));
            }
        }
        all.sort_by_key(|(order, hook)| (hook.is_required, *order));
        all.into_iter().map(|(_, hook)| hook).collect()
    }

    /// Returns the events that the user has allowed a plugin to steer.
    fn steered_events(&self, entry: &Entry) -> Vec<String> {
        let granted =
            self.index.grants.get(&entry.name).into_iter().flat_map(|it| it.granted.iter());
        granted
            .filter_map(
                |right| if let Right::Steer(event) = right { Some(event.clone()) } else { None },
            )
            .collect()
    }

    /// Returns the keys and the themes. The first plugin to have a key or a theme's name keeps it.
    pub fn list_extensions(&self) -> Extensions {
        let mut all = Extensions::default();
        for entry in self.packages().iter().filter(|entry| entry.is_enabled()) {
            let Some(manifest) = entry.manifest() else { continue };
            for binding in &manifest.keys {
                let key = binding.key.clone();
                if self.may(entry, &Right::Key(key.clone()))
                    && !all.keys.iter().any(|it| it.key == key)
                {
                    let message = command_message(&entry.name, &binding.command);
                    all.keys.push(KeyBinding { plugin: entry.name.clone(), key, message });
                }
            }
            for own in &manifest.themes {
                let is_new = !all.themes.iter().any(|it| it.name == own.name);
                all.themes.extend(is_new.then(|| theme(&entry.name, own)));
            }
            all.completes_mentions |= self.may(entry, &Right::Mentions);
        }
        all
    }
}

/// Returns a hook of a plugin that cannot be loaded. It fails when it is called, so that a typo in a guard
/// denies calls and does not let them through.
fn failing_hook(entry: &Entry, event: String, is_required: bool) -> Hook {
    Hook {
        plugin: entry.name.clone(),
        event,
        steers: true,
        tools: Vec::new(),
        timeout: Duration::from_secs(USUAL_TIMEOUT.into()),
        needs_screen: false,
        needs_files: Vec::new(),
        directory: None,
        is_blocked: false,
        is_required,
        handler: Default::default(),
    }
}

fn theme(plugin: &str, own: &ThemeEntry) -> Theme {
    Theme {
        plugin: plugin.to_owned(),
        name: own.name.clone(),
        background: own.background.0,
        text: own.text.0,
        muted: own.muted.0,
        accent: own.accent.0,
        red: own.red.0,
        green: own.green.0,
        yellow: own.yellow.0,
        blue: own.blue.0,
        purple: own.purple.0,
        cyan: own.cyan.0,
    }
}
