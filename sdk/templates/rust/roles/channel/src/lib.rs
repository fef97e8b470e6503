use cas_sdk::{
    Error,
    channel::{Account, Guest, Message, Post, ask, connected, deliver, unauthorised},
    http::Request,
    json::{items, text},
};
use serde_json::{Value, json};

struct Plugin;

cas_sdk::export!(channel, Plugin);

impl Guest for Plugin {
    fn listen(account: Account) -> Result<(), Error> {
        call(Request::get(format!("{}/me", account.endpoint)))?;
        connected()?;
        loop {
            // The service holds this request open until it has messages, or for 20 seconds.
            let news = call(Request::get(format!("{}/messages?wait=20", account.endpoint)))?;
            for message in items(&news) {
                deliver(&Message {
                    id: text(&message["id"]).into(),
                    sender: text(&message["sender"]).into(),
                    chat: text(&message["chat"]).into(),
                    is_group: message["group"] == true,
                    text: message["text"].as_str().map(str::to_owned),
                    extras: Vec::new(),
                })?;
            }
        }
    }

    fn send(account: Account, post: Post) -> Result<(), Error> {
        let body = json!({ "id": post.id, "chat": post.chat, "text": post.text });
        call(Request::post_json(format!("{}/messages", account.endpoint), &body)).map(drop)
    }
}

fn call(request: Request) -> Result<Value, Error> {
    match ask(request)? {
        (200..300, body) => Ok(body),
        (401 | 403, _) => Err(unauthorised("the service has refused the token")),
        (status, _) => Err(Error::invalid(format!("the service has answered HTTP {status}"))),
    }
}
