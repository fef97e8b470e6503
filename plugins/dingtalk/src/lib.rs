//! DingTalk: messages come in Stream mode. Every post is a proactive send, since the webhook that
//! comes with a message lasts only some ninety minutes.

use cas_sdk::{
    Error, ErrorKind,
    channel::{self, Account, Guest, Message, Post, ask, unauthorised},
    http::Request,
    json::text,
    websocket,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const MESSAGES: &str = "/v1.0/im/bot/messages/get";
/// A chat is one of these and then a user's or a conversation's id.
const DIRECT: &str = "user:";
const GROUP: &str = "group:";

struct DingTalk;
cas_sdk::export!(channel, DingTalk);

impl Guest for DingTalk {
    fn listen(account: Account) -> Result<(), Error> {
        let body = json!({ "clientId": account.app_id, "ua": "cas", "subscriptions": [{ "type": "CALLBACK", "topic": MESSAGES }] });
        let opened = call(request(&account, "gateway/connections/open", &body))?;
        let ticket = utf8_percent_encode(text(&opened["ticket"]), NON_ALPHANUMERIC);
        websocket::open(&format!("{}?ticket={ticket}", text(&opened["endpoint"])))?;
        channel::connected()?;
        loop {
            let Some(websocket::Message::Text(frame)) = websocket::receive(u32::MAX)? else {
                continue;
            };
            let Ok(frame) = frame.parse::<Value>() else { continue };
            let (headers, data) = (&frame["headers"], text(&frame["data"]));
            let (code, data) = match (text(&frame["type"]), text(&headers["topic"])) {
                ("SYSTEM", "ping") => (200, data),
                ("SYSTEM", "disconnect") => return Ok(()),
                ("CALLBACK", MESSAGES) => match message(data).map(|it| channel::deliver(&it)) {
                    Some(Err(_)) => (500, "{}"),
                    _ => (200, r#"{"response":null}"#),
                },
                ("CALLBACK" | "EVENT", _) => (404, "{}"),
                _ => continue,
            };
            let headers =
                json!({ "messageId": headers["messageId"], "contentType": "application/json" });
            let ack = json!({ "code": code, "message": if code == 200 { "OK" } else { "not handled" }, "headers": headers, "data": data });
            websocket::send(&websocket::Message::Text(ack.to_string()))?;
        }
    }

    fn send(account: Account, post: Post) -> Result<(), Error> {
        let text = json!({ "content": post.text }).to_string();
        let mut body =
            json!({ "robotCode": account.app_id, "msgKey": "sampleText", "msgParam": text });
        let (path, key, to) = match post.chat.strip_prefix(DIRECT) {
            Some(user) => ("robot/oToMessages/batchSend", "userIds", json!([user])),
            None => (
                "robot/groupMessages/send",
                "openConversationId",
                json!(post.chat.strip_prefix(GROUP)),
            ),
        };
        body[key] = to;
        let send = |token: &str| {
            call(request(&account, path, &body).header("x-acs-dingtalk-access-token", token))
        };
        let reply = account.with_token(fetch_token, send)?;
        let lists = |key: &str| reply[key].as_array().is_some_and(|users| !users.is_empty());
        if lists("flowControlledStaffIdList") {
            Err(Error::new(ErrorKind::Unavailable, "busy", "that user has had too many messages"))
        } else if lists("invalidStaffIdList") {
            Err(Error::invalid("the robot cannot reach that user"))
        } else {
            Ok(())
        }
    }
}

/// A sender from outside the organisation has no staff id, and could never get an answer.
fn message(data: &str) -> Option<Message> {
    let data: Value = data.parse().ok()?;
    let (sender, is_group) = (data["senderStaffId"].as_str()?, data["conversationType"] != "1");
    let rich = data["content"]["richText"].as_array();
    let rich = rich.map(|pieces| pieces.iter().map(|piece| text(&piece["text"])).collect());
    Some(Message {
        id: data["msgId"].as_str()?.into(),
        sender: sender.into(),
        chat: if is_group {
            format!("{GROUP}{}", data["conversationId"].as_str()?)
        } else {
            format!("{DIRECT}{sender}")
        },
        is_group,
        text: data["text"]["content"].as_str().map(str::to_owned).or(rich),
        extras: Vec::new(),
    })
}

/// The host adds the app's secret to those that need it.
fn request(account: &Account, path: &str, body: &Value) -> Request {
    Request::post_json(format!("{}/v1.0/{path}", account.endpoint), body)
}

fn call(request: Request) -> Result<Value, Error> {
    let (status, reply) = ask(request)?;
    let (code, about) = (text(&reply["code"]), text(&reply["message"]));
    let (words, mentions) =
        (format!("{about} (HTTP {status}, {code})"), |it| code.to_lowercase().contains(it));
    match status {
        200..300 => Ok(reply),
        _ if ["toofast", "too.fast", "toomany", "qpslimit", "throttl"]
            .into_iter()
            .any(mentions) =>
        {
            Err(Error::new(ErrorKind::Unavailable, "busy", words))
        }
        400 | 404 if !mentions("authentication") => Err(Error::invalid(words)),
        _ => Err(unauthorised(words)),
    }
}

fn fetch_token(account: &Account) -> Result<(String, u64), Error> {
    let fetched =
        call(request(account, "oauth2/accessToken", &json!({ "appKey": account.app_id })));
    // A wrong secret is answered with 400, and is no reason to give a post up.
    let reply = fetched
        .map_err(|it| if it.kind == ErrorKind::Invalid { unauthorised(it.message) } else { it })?;
    Ok((text(&reply["accessToken"]).into(), reply["expireIn"].as_u64().unwrap_or_default()))
}
