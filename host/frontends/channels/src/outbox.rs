//! Outgoing messages wait in the store until the service accepts them. Each chat's stay in order.

use std::{collections::HashMap, sync::Arc, time::Duration};

use cas_api::{CleanText, Error, ErrorKind};
use cas_store::{
    Writer,
    channels::{Mailbox, Post},
};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{Bridge, pause};

/// The pause between sends. Services accept about five messages a second.
const GAP: Duration = Duration::from_millis(250);
const MOST_PARTS: usize = 40;
const CUT: &str = "The rest is too long for a chat. The session has all of it.";

const REFUSED: &str =
    "The service has refused a message. cas has it, in this chat's session or under /goal.";

impl Bridge {
    pub(crate) fn post(&self, writer: &Writer, chat: &str, text: &str) -> Result<(), Error> {
        let text = CleanText::visible(text);
        let mut parts = parts(&text, self.service.message_bytes());
        let kept: Vec<_> = parts.by_ref().take(MOST_PARTS).collect();
        let mut all = kept.into_iter().chain(parts.next().map(|_| CUT)).peekable();
        while let Some(part) = all.next() {
            let post = Post { has_more: all.peek().is_some(), ..Post::new(chat, part) };
            writer.add_post(Mailbox::Out, &self.line.key, &post)?;
        }
        Ok(())
    }

    /// Returns whether `text` would be sent without being truncated.
    pub(crate) fn fits(&self, text: &str) -> bool {
        parts(&CleanText::visible(text), self.service.message_bytes()).nth(MOST_PARTS).is_none()
    }

    /// Removes a finished post. If the service refused it, the rest of its text is dropped too:
    /// that ends with how to answer, and nobody must answer a question that they have not seen.
    fn settle(&self, writer: &Writer, post: &Post, is_refused: bool) -> Result<(), Error> {
        let (key, mut is_its) = (&self.line.key, true);
        let posts = writer.posts(Mailbox::Out, key)?;
        for (number, next) in posts.iter().filter(|(_, it)| it.chat == post.chat) {
            if is_refused && next.id == post.id && post.text != REFUSED {
                writer.replace_post(Mailbox::Out, key, *number, &Post::new(&post.chat, REFUSED))?;
            } else if is_its {
                writer.remove_post(Mailbox::Out, key, next.id)?;
            }
            is_its &= is_refused && next.has_more;
        }
        Ok(())
    }

    pub(crate) async fn send_posts(self: &Arc<Self>) {
        // For each chat, the number of consecutive failures and the time of the next attempt.
        let mut setbacks: HashMap<String, (u32, Instant)> = HashMap::new();
        loop {
            let name = &self.line.key;
            let stored = self.store.read(|read| {
                Ok::<_, Error>((read.posts(Mailbox::Out, name)?, read.contacts(name)?))
            });
            let (posts, contacts) = stored.unwrap_or_default();
            let now = Instant::now();
            let is_due = |post: &Post| setbacks.get(&post.chat).is_none_or(|(_, at)| *at <= now);
            let Some(post) = posts.into_iter().map(|(_, post)| post).find(is_due) else {
                match setbacks.values().map(|(_, at)| *at).filter(|at| *at > now).min() {
                    Some(retry) => _ = timeout_at(retry, self.posted.notified()).await,
                    None => self.posted.notified().await,
                }
                continue;
            };
            let Post { id, chat, text, .. } = post.clone();
            let is_barred =
                contacts.chats.iter().any(|it| it.id == chat && !self.is_open(&contacts, it));
            let sent = if is_barred {
                Ok(())
            } else {
                self.service.send(&id.0.to_string(), &chat, &text).await
            };
            match sent {
                Err(error) if error.kind != ErrorKind::Usage => {
                    self.log_error("channel-retry", &error);
                    let failures = setbacks.get(&chat).map_or(0, |(failures, _)| *failures) + 1;
                    setbacks.insert(chat, (failures, Instant::now() + pause(failures)));
                }
                settled => {
                    let is_refused =
                        settled.inspect_err(|it| self.log_error("channel-dropped", it)).is_err();
                    setbacks.remove(&chat);
                    // Retry until the store records this, so that the post is not sent twice.
                    let settle = move |bridge: &Self, writer: &Writer| {
                        bridge.settle(writer, &post, is_refused)
                    };
                    while self.write(settle.clone()).await.is_err() {
                        sleep(pause(4)).await;
                    }
                }
            }
            sleep(GAP).await;
        }
    }
}

/// Splits `text` into non-blank parts, at a line or else a word end in the second half of each.
fn parts(mut text: &str, most: usize) -> impl Iterator<Item = &str> {
    let next = move || {
        let head = &text[..text.floor_char_boundary(most)];
        let is_break = |at: &usize| *at >= most / 2 && head.len() < text.len();
        let after = |mark: char| head.rfind(mark).filter(is_break).map(|at| at + 1);
        let part;
        (part, text) = text.split_at(after('\n').or(after(' ')).unwrap_or(head.len()));
        (!part.is_empty()).then_some(part)
    };
    std::iter::from_fn(next)
        .map(|part| part.trim_end_matches('\n'))
        .filter(|part| !part.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_fit_and_lose_nothing() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..500 {
            let text: String = (0..random.usize(..300))
                .map(|_| random.choice(["a", "word ", "\n", "汉", "😀"]).unwrap())
                .collect();
            let most = random.usize(4..80);
            let all: Vec<_> = parts(&text, most).collect();
            assert!(all.iter().all(|part| part.len() <= most), "{all:?}");
            assert_eq!(all.concat().replace([' ', '\n'], ""), text.replace([' ', '\n'], ""));
        }
        assert_eq!(
            parts("one two\n  three four", 14).collect::<Vec<_>>(),
            ["one two", "  three four"]
        );
    }
}
