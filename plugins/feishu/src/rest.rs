//! The requests. The host adds the app's secret to those that need it.

use cas_sdk::{
    Error, ErrorKind,
    channel::{Account, Post, ask, unauthorised},
    http::Request,
};
use serde_json::{Value, json};

/// The service's own faults, its rate limits, and a repeat of a message that is still being sent.
const PASSING: [u64; 7] = [1, 1_000_040_343, 11_232, 11_233, 230_020, 230_049, 99_991_400];
/// The chat is gone, the bot is not in it, the user is out of its reach, or the text is refused.
const LASTING: std::ops::Range<u64> = 230_000..240_000;
/// The app has no bot, or lacks a permission.
const UNPERMITTED: [u64; 2] = [230_006, 230_027];

/// Any unknown failure may be a permission that the app has yet to be given.
fn call(request: Request) -> Result<Value, Error> {
    let (status, reply) = ask(request)?;
    let words = format!(
        "{} (HTTP {status}, code {})",
        reply["msg"].as_str().unwrap_or("refused"),
        reply["code"]
    );
    match reply["code"].as_u64() {
        Some(0) => Ok(reply),
        Some(code) if PASSING.contains(&code) => {
            Err(Error::new(ErrorKind::Unavailable, "busy", words))
        }
        Some(code) if LASTING.contains(&code) && !UNPERMITTED.contains(&code) => {
            Err(Error::invalid(words))
        }
        _ => Err(unauthorised(words)),
    }
}

fn text(reply: &Value, pointer: &str) -> Result<String, Error> {
    let found = reply.pointer(pointer).and_then(Value::as_str);
    found.map(str::to_owned).ok_or_else(|| Error::failed(format!("the reply lacks {pointer}")))
}

fn as_app(account: &Account, request: &Request) -> Result<Value, Error> {
    let fetch = |account: &Account| {
        let url = format!("{}/open-apis/auth/v3/tenant_access_token/internal", account.endpoint);
        let reply = call(Request::post_json(url, &json!({ "app_id": account.app_id })))?;
        Ok((text(&reply, "/tenant_access_token")?, reply["expire"].as_u64().unwrap_or_default()))
    };
    account.with_token(fetch, |token| {
        call(request.clone().header("authorization", &format!("Bearer {token}")))
    })
}

pub fn own_id(account: &Account) -> Result<String, Error> {
    text(
        &as_app(account, &Request::get(format!("{}/open-apis/bot/v3/info", account.endpoint)))?,
        "/bot/open_id",
    )
}

/// The address of one connection, and its settings.
pub fn discover(account: &Account) -> Result<(String, Value), Error> {
    let url = format!("{}/callback/ws/endpoint", account.endpoint);
    let reply =
        call(Request::post_json(url, &json!({ "AppID": account.app_id })).header("locale", "zh"))?;
    Ok((text(&reply, "/data/URL")?, reply["data"]["ClientConfig"].clone()))
}

pub fn send(account: &Account, post: &Post) -> Result<(), Error> {
    let content = json!({ "text": plain(&post.text) }).to_string();
    let body =
        json!({ "receive_id": post.chat, "msg_type": "text", "content": content, "uuid": post.id });
    let url = format!("{}/open-apis/im/v1/messages?receive_id_type=chat_id", account.endpoint);
    as_app(account, &Request::post_json(url, &body)).map(drop)
}

/// A text message can mention everybody, hide an address behind words and strike words out. It has
/// no escapes, so a zero-width space breaks that markup.
fn plain(text: &str) -> String {
    let broken = |text: String, markup: &str| {
        text.replace(markup, &format!("{}\u{200b}{}", &markup[..1], &markup[1..]))
    };
    ["<at ", "](", "<b>", "<i>", "<u>", "<s>"].into_iter().fold(text.to_owned(), broken)
}
