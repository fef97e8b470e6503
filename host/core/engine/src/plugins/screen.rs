//! The status items and panes that plugins show in a session, and their notifications.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use cas_api::{Code, Error, Screen, Update};
use cas_ports::ScreenChange;
use cas_session::session::Session;
use parking_lot::Mutex;

/// The most status items of one plugin, and the most panes.
const MOST_PARTS: usize = 4;
const NOTIFICATION_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct PluginScreen {
    screen: Mutex<Screen>,
    /// When each plugin last sent a notification.
    notified: Mutex<HashMap<String, Instant>>,
}

/// Replaces, adds or removes the part with this plugin and id. The parts stay sorted by plugin.
fn put<T>(
    all: &mut Vec<T>,
    (plugin, id): (&str, &str),
    new: Option<T>,
    key: fn(&T) -> (&str, &str),
) -> Result<(), Error> {
    match (all.iter().position(|it| key(it) == (plugin, id)), new) {
        (Some(at), Some(new)) => all[at] = new,
        (Some(at), None) => _ = all.remove(at),
        (None, Some(new)) => {
            let has_room = all.iter().filter(|it| key(it).0 == plugin).count() < MOST_PARTS;
            let why = format_args!(
                "a plugin has at most {MOST_PARTS} status items and {MOST_PARTS} panes"
            );
            Code::Limit.require(has_room, why)?;
            all.insert(all.partition_point(|it| key(it).0 <= plugin), new);
        }
        (None, None) => {}
    }
    Ok(())
}

impl PluginScreen {
    /// Makes a change. The session's task publishes it shortly, together with any that follow.
    pub fn change(
        &self,
        session: &Session,
        plugin: &str,
        change: ScreenChange,
    ) -> Result<(), Error> {
        session.changed.notify_one();
        let Screen { status, panes } = &mut *self.screen.lock();
        match change {
            ScreenChange::Status(item) => {
                let (id, item) =
                    (item.id.clone(), Some(item).filter(|it| !it.text.trim().is_empty()));
                put(status, (plugin, &id), item, |it| (&it.plugin, &it.id))
            }
            ScreenChange::Pane(pane) => {
                put(panes, (plugin, &pane.id.clone()), Some(pane), |it| (&it.plugin, &it.id))
            }
            ScreenChange::RemovePane(id) => {
                put(panes, (plugin, &id), None, |it| (&it.plugin, &it.id))
            }
            ScreenChange::Notify(text) => {
                let mut notified = self.notified.lock();
                let is_due =
                    notified.get(plugin).is_none_or(|last| last.elapsed() >= NOTIFICATION_INTERVAL);
                if is_due && session.is_watched() {
                    notified.insert(plugin.to_owned(), Instant::now());
                    session.events().send(Update::Notification { plugin: plugin.to_owned(), text });
                }
                Ok(())
            }
        }
    }

    pub fn publish(&self, session: &Session) {
        session.show_screen(&self.screen.lock());
    }

    /// Returns the plugins that show anything.
    pub fn plugins(&self) -> BTreeSet<String> {
        let Screen { status, panes } = &*self.screen.lock();
        status
            .iter()
            .map(|it| &it.plugin)
            .chain(panes.iter().map(|it| &it.plugin))
            .cloned()
            .collect()
    }

    pub fn clear(&self, plugin: &str) {
        let Screen { status, panes } = &mut *self.screen.lock();
        status.retain(|it| it.plugin != plugin);
        panes.retain(|it| it.plugin != plugin);
    }
}
