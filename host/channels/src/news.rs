//! Tells of goals' gates and ends, once in each chat that they concern.

use std::{sync::Arc, time::Duration};

use cas_api::{Error, GoalInfo, GoalStatus, ItemKind};
use cas_store::channels::Chat;
use tokio::time::Instant;

use crate::{Bridge, LOOK_INTERVAL, hash};

const TIDY_INTERVAL: Duration = Duration::from_secs(86_400);

impl Bridge {
    pub(crate) async fn announce(self: &Arc<Self>) {
        let mut tidy_at = Instant::now();
        loop {
            if Instant::now() >= tidy_at && self.forget_old().await.is_ok() {
                tidy_at += TIDY_INTERVAL;
            }
            // What could not be stored is still news the next time.
            let _ = self.post_news().await;
            tokio::time::sleep(LOOK_INTERVAL).await;
        }
    }

    async fn post_news(self: &Arc<Self>) -> Result<(), Error> {
        let name = &self.line.name;
        let contacts = self.store.read(|read| read.contacts(name))?;
        let chats: Vec<_> =
            contacts.chats.iter().filter(|it| self.admits(&contacts, &it.sender)).collect();
        for goal in if chats.is_empty() { Vec::new() } else { self.host.goals()? } {
            // A group hears only of the goals that were added in it.
            let origin = contacts.chats.iter().find(|it| self.session(&it.id) == goal.session);
            let hears = |chat: &&&Chat| origin.map_or(!chat.is_group, |it| it.id == chat.id);
            for (Chat { id: chat, .. }, (item, text)) in
                chats.iter().filter(hears).flat_map(|chat| news(&goal).map(move |it| (*chat, it)))
            {
                let (key, chat) =
                    (hash(&["news", chat, &goal.transcript.0, &item.to_string()]), chat.clone());
                if !self.store.read(|read| read.has_seen(name, key))? {
                    self.write(move |bridge, writer| {
                        writer
                            .mark_seen(&bridge.line.name, key)
                            .map(|_| bridge.post(writer, &chat, &text))?
                    })
                    .await?;
                }
            }
        }
        Ok(())
    }
}

/// Each open gate by its number, and the end as 0.
fn news(goal: &GoalInfo) -> impl Iterator<Item = (u64, String)> {
    let mut done = goal.items.iter().filter(|it| it.kind == ItemKind::Todo && it.state == "done");
    let result = done.next_back().map_or("", |todo| &todo.note);
    let whole = move || format!("{}\n{}\n\n{result}", goal.headline(), goal.spend());
    let gates = goal.open_gates().map(move |gate| {
        let start = if goal.status == GoalStatus::Review { whole() } else { goal.headline() };
        (gate.number, format!("{start}\n\n{}", goal.question(gate, "/goal")))
    });
    gates.chain((goal.status == GoalStatus::Done).then(|| (0, whole())))
}
