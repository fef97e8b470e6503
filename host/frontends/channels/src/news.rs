//! Announces goals' gates and results, once in each chat that they concern.

use std::{sync::Arc, time::Duration};

use cas_api::{Error, GoalInfo, GoalStatus, ItemKind};
use cas_os::watch::FileWatch;
use cas_store::channels::{Chat, Contacts};
use tokio::time::Instant;

use crate::{Bridge, hash};

const TIDY_INTERVAL: Duration = Duration::from_secs(86_400);

impl Bridge {
    pub(crate) async fn announce(self: &Arc<Self>) {
        let (mut tidy_at, mut watch) = (Instant::now(), FileWatch::default());
        loop {
            if Instant::now() >= tidy_at && self.forget_old().await.is_ok() {
                tidy_at += TIDY_INTERVAL;
            }
            // An announcement that cannot be stored is retried soon.
            let has_failed = self.post_news().await.is_err();
            let changed = watch.changed(self.host.watched_files(), has_failed);
            let _ = tokio::time::timeout(TIDY_INTERVAL, changed).await;
        }
    }

    /// Returns whether `chat` gets a goal's news: the chat that added it, or else all direct chats.
    fn gets_news(&self, contacts: &Contacts, chat: &Chat, goal: &GoalInfo) -> bool {
        let origin = contacts.chats.iter().find(|it| self.session(&it.id) == goal.session);
        origin.map_or(!chat.is_group, |origin| origin.id == chat.id)
    }

    /// Lists the open gates, to append when a plain message may have been meant as an answer.
    pub(crate) fn reminder(&self, chat: &str) -> Result<String, Error> {
        let (contacts, mut lines) =
            (self.store.read(|read| read.contacts(&self.line.key))?, String::new());
        let Some(chat) = contacts.chats.iter().find(|it| it.id == chat) else { return Ok(lines) };
        for goal in self.host.goals()?.iter().filter(|goal| self.gets_news(&contacts, chat, goal)) {
            for gate in goal.open_gates() {
                lines += &format!("\n\nStill unanswered: {}", goal.answer_line(gate, "/goal"));
            }
        }
        Ok(lines)
    }

    async fn post_news(self: &Arc<Self>) -> Result<(), Error> {
        let name = &self.line.key;
        let contacts = self.store.read(|read| read.contacts(name))?;
        let chats: Vec<_> =
            contacts.chats.iter().filter(|it| self.is_open(&contacts, it)).collect();
        for goal in if chats.is_empty() { Vec::new() } else { self.host.goals()? } {
            let gets_news = |chat: &&&Chat| self.gets_news(&contacts, chat, &goal);
            for (Chat { id: chat, .. }, (item, text)) in chats
                .iter()
                .filter(gets_news)
                .flat_map(|chat| news(&goal).map(move |it| (*chat, it)))
            {
                let (key, chat) =
                    (hash(&["news", chat, &goal.transcript.0, &item.to_string()]), chat.clone());
                if !self.store.read(|read| read.has_seen(name, key))? {
                    self.write(move |bridge, writer| {
                        writer.mark_seen(&bridge.line.key, key)?;
                        bridge.post(writer, &chat, &text)
                    })
                    .await?;
                }
            }
        }
        Ok(())
    }
}

/// Returns a goal's announcements, each with an id for deduplication. A gate's id is its number.
fn news(goal: &GoalInfo) -> impl Iterator<Item = (u64, String)> {
    let mut done = goal.items.iter().filter(|it| it.kind == ItemKind::Todo && it.state == "done");
    let result = done.next_back().map_or("", |todo| &todo.note);
    let verdict =
        if goal.status == GoalStatus::Done { format!("{}\n", goal.why) } else { String::new() };
    let whole =
        format!("{}\n{verdict}{}\n{}\n\n{result}", goal.headline(), goal.terms(), goal.spend());
    // Report a goal that cannot start: whoever added it may still be there to start the provider.
    let is_held_up =
        goal.status == GoalStatus::Waiting && goal.turns == 0 && goal.open_gates().next().is_none();
    let held_up = is_held_up.then(|| (u64::MAX, format!("{}\n{}", goal.headline(), goal.why)));
    let end = (goal.status == GoalStatus::Done).then(|| (0, whole.clone()));
    let gates = goal.open_gates().map(move |gate| {
        let start = if goal.status == GoalStatus::Review { whole.clone() } else { goal.headline() };
        (gate.number, format!("{start}\n\n{}", goal.question(gate, "/goal")))
    });
    gates.chain(end).chain(held_up)
}
