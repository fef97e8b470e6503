//! What a person has written, out of an event.

use cas_sdk::{channel::Message, json};
use serde_json::Value;

/// `None` for any other event, and for talk in a group that does not mention the `bot`.
pub fn message(payload: &Value, bot: &str) -> Option<Message> {
    let (sender, message) = (&payload["event"]["sender"], &payload["event"]["message"]);
    let mut mentions: Vec<_> = json::items(&message["mentions"]).iter().collect();
    let (is_group, is_bot) =
        (message["chat_type"] != "p2p", |it: &Value| it["id"]["open_id"] == bot);
    let is_written = payload["header"]["event_type"] == "im.message.receive_v1"
        && sender["sender_type"] == "user";
    if !is_written || (is_group && !mentions.iter().any(|it| is_bot(it))) {
        return None;
    }
    let content: Value = json::text(&message["content"]).parse().unwrap_or_default();
    let text = match json::text(&message["message_type"]) {
        "text" => Some(json::text(&content["text"]).to_owned()),
        // The app makes rich text of a message with a list or a block of code in it.
        "post" => {
            let piece = |it: &Value| {
                json::text(if it["tag"] == "at" { &it["user_id"] } else { &it["text"] }).to_owned()
            };
            let lines = json::items(&content["content"])
                .iter()
                .map(|line| json::items(line).iter().map(piece).collect::<String>());
            Some(
                [json::text(&content["title"]).to_owned()]
                    .into_iter()
                    .chain(lines)
                    .collect::<Vec<_>>()
                    .join("\n"),
            )
        }
        _ => None,
    };
    // `@_user_1` is the start of `@_user_10`.
    mentions.retain(|it| !json::text(&it["key"]).is_empty());
    mentions.sort_by_key(|it| std::cmp::Reverse(json::text(&it["key"]).len()));
    // In one pass, since a name may look like a key.
    let named = |text: String| {
        let (mut named, mut rest) = (String::new(), &*text);
        while let Some(first) = rest.chars().next() {
            let found = mentions
                .iter()
                .find_map(|it| Some((it, rest.strip_prefix(json::text(&it["key"]))?)));
            let (own, after) = rest.split_at(first.len_utf8());
            named +=
                found.map_or(own, |(it, _)| if is_bot(it) { "" } else { json::text(&it["name"]) });
            rest = found.map_or(after, |(_, after)| after);
        }
        named
    };
    Some(Message {
        id: message["message_id"].as_str()?.into(),
        sender: sender["sender_id"]["open_id"].as_str()?.into(),
        chat: message["chat_id"].as_str()?.into(),
        is_group,
        text: text.map(named),
        extras: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn rich_text_is_read_with_its_mentions_named() {
        let content = json!({ "title": "", "content": [
            [{ "tag": "at", "user_id": "@_user_1" }, { "tag": "text", "text": " ask " }, { "tag": "at", "user_id": "@_user_10" }],
            [{ "tag": "code_block", "text": "ls" }],
        ] });
        let mention = |key, id, name| json!({ "key": key, "id": { "open_id": id }, "name": name });
        let payload = json!({
            "header": { "event_type": "im.message.receive_v1" },
            "event": {
                "sender": { "sender_type": "user", "sender_id": { "open_id": "ou_a" } },
                "message": {
                    "message_id": "m", "chat_id": "c", "chat_type": "group", "message_type": "post", "content": content.to_string(),
                    "mentions": [mention("@_user_1", "ou_bot", "cas"), mention("@_user_10", "ou_b", "support@_user_1")],
                },
            },
        });
        assert_eq!(
            message(&payload, "ou_bot").unwrap().text.unwrap().trim(),
            "ask support@_user_1\nls"
        );
        assert!(message(&payload, "ou_another_bot").is_none());
    }
}
