//! What a person has written, out of an event.

use cas_sdk::channel::Message;
use serde_json::Value;

/// `None` for any other event, and for talk in a group that does not mention the `bot`.
pub fn message(payload: &Value, bot: &str) -> Option<Message> {
    let (sender, message) = (&payload["event"]["sender"], &payload["event"]["message"]);
    let mut mentions: Vec<_> = list(&message["mentions"]).collect();
    let (is_group, is_bot) =
        (message["chat_type"] != "p2p", |it: &Value| it["id"]["open_id"] == bot);
    let is_written = payload["header"]["event_type"] == "im.message.receive_v1"
        && sender["sender_type"] == "user";
    if !is_written || (is_group && !mentions.iter().any(|it| is_bot(it))) {
        return None;
    }
    let content: Value = word(&message["content"]).parse().unwrap_or_default();
    let text = match word(&message["message_type"]) {
        "text" => Some(word(&content["text"]).to_owned()),
        // The app makes rich text of a message with a list or a block of code in it.
        "post" => {
            let piece = |it: &Value| {
                word(if it["tag"] == "at" { &it["user_id"] } else { &it["text"] }).to_owned()
            };
            let lines =
                list(&content["content"]).map(|line| list(line).map(piece).collect::<String>());
            Some(
                [word(&content["title"]).to_owned()]
                    .into_iter()
                    .chain(lines)
                    .collect::<Vec<_>>()
                    .join("\n"),
            )
        }
        _ => None,
    };
    // `@_user_1` is the start of `@_user_10`.
    mentions.retain(|it| !word(&it["key"]).is_empty());
    mentions.sort_by_key(|it| std::cmp::Reverse(word(&it["key"]).len()));
    let named = |text: String, it: &&Value| {
        text.replace(word(&it["key"]), if is_bot(it) { "" } else { word(&it["name"]) })
    };
    Some(Message {
        id: message["message_id"].as_str()?.into(),
        sender: sender["sender_id"]["open_id"].as_str()?.into(),
        chat: message["chat_id"].as_str()?.into(),
        is_group,
        text: text.map(|text| mentions.iter().fold(text, named)),
        extras: Vec::new(),
    })
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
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
                    "mentions": [mention("@_user_1", "ou_bot", "cas"), mention("@_user_10", "ou_b", "support")],
                },
            },
        });
        assert_eq!(message(&payload, "ou_bot").unwrap().text.unwrap().trim(), "ask support\nls");
        assert!(message(&payload, "ou_another_bot").is_none());
    }
}
