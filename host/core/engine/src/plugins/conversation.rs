//! Gives a plugin the session's chat.

use cas_api::{Error, Message, Role};
use cas_text::credentials::mask;

use crate::turn::Turn;

const MOST_BYTES: usize = 4 << 20;

/// Returns up to `most` of the latest messages, oldest first, with those of the running turn.
pub async fn latest_messages(turn: &Turn, most: usize) -> Result<Vec<Message>, Error> {
    let (request, own) = (turn.request, turn.record.lock().exchange.messages.clone());
    let stored = turn.session.read(move |read, session| {
        let (mut count, mut bytes) = (0, 0);
        Ok(read.standing_exchanges(session, 0, |exchange| {
            count += exchange.messages.iter().filter(|it| it.role != Role::Reasoning).count();
            bytes += exchange.messages.iter().map(|it| it.text.len()).sum::<usize>();
            count > most.saturating_mul(2) || bytes > MOST_BYTES
        })?)
    });
    let earlier = stored.await?.into_iter().filter(|(_, exchange)| exchange.request != request);
    let all = earlier.flat_map(|(_, exchange)| exchange.messages).chain(own);
    let mut room = MOST_BYTES;
    let latest = all.rev().filter(|it| it.role != Role::Reasoning).take(most).map_while(|it| {
        room = room.checked_sub(it.text.len())?;
        Some(Message { role: it.role, text: mask(&it.text).into_owned() })
    });
    let mut messages = Vec::from_iter(latest);
    messages.reverse();
    Ok(messages)
}
