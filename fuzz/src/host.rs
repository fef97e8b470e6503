//! The small parsers of the host's other crates, each a file that stands alone.

#![allow(dead_code, reason = "only a part of each file is a parser")]

#[path = "../../host/cli/src/address.rs"]
mod address;
#[path = "../../host/adapters/store/src/delta.rs"]
mod delta;
#[path = "../../host/adapters/runtime/src/capabilities/project/git/settings.rs"]
mod git_settings;
#[path = "../../host/adapters/registry/src/source/location.rs"]
mod location;
#[path = "../../host/adapters/sandbox/src/output.rs"]
mod output;
#[path = "../../host/adapters/runtime/src/http/secret.rs"]
mod secret;
#[path = "../../host/frontends/channels/src/words.rs"]
mod words;

use std::{
    pin::pin,
    task::{Context, Waker},
};

use cas_api::{Action, Question, Stream, narrow};
use cas_signing::{Right, SecretBinding};
use serde_json::json;
use url::Url;

use self::{
    delta::Body, git_settings::adds_nothing, location::Location, output::Capped,
    secret::BoundSecret,
};
use crate::input::{all_fields, fields, piece_size, text, texts};

/// Each field is a version. The whole is also read as a chain that may be damaged.
pub fn delta(bytes: &[u8]) {
    if let Ok(chain) = serde_json::from_slice::<Vec<Body>>(bytes) {
        // Each delta may rightly multiply the text's length.
        Body::replay(&chain[..chain.len().min(3)]);
    }
    let (mut chain, mut old, mut depth) = (vec![Body::Snapshot(String::new())], String::new(), 0);
    for new in all_fields(bytes).into_iter().map(text) {
        let stored = serde_json::to_vec(&Body::after(&old, depth, &new)).expect("plain data");
        let body: Body = serde_json::from_slice(&stored).expect("it was just written");
        if matches!(body, Body::Snapshot(_)) {
            chain.clear();
        }
        chain.push(body);
        (old, depth) = Body::replay(&chain).expect("the chain is whole");
        assert_eq!(old, new);
    }
}

/// It is only parsed.
pub fn address(bytes: &[u8]) {
    let usual = Url::parse("https://a.example:8443").expect("an address");
    for usual in [None, Some(&usual)] {
        let Ok(url) = address::beside(&text(bytes), usual) else { continue };
        assert!(matches!(url.scheme(), "http" | "https") && !url.authority().contains('@'));
        assert!(url.query().or(url.fragment()).is_none());
        assert_eq!(address::beside(url.as_str(), usual).as_ref(), Ok(&url));
    }
}

/// An address is stored as it is shown, and must then lead to the same place.
pub fn oci_location(bytes: &[u8]) {
    let Ok(location) = Location::parse(&text(bytes)) else { return };
    for location in [location.clone(), location.without_version()] {
        let shown = location.to_string();
        let again = Location::parse(&shown["oci://".len()..]).expect("it can be read back");
        assert_eq!((again.tagged(""), again.to_string()), (location.tagged(""), shown));
    }
}

/// A message, and a question's options, one a line.
pub fn chat_words(bytes: &[u8]) {
    let [message, options] = texts(bytes);
    let options: Vec<_> = options.lines().map(String::from).collect();
    let choices = options.len().max(1);
    let usual = cas_api::YesNoWords::default();
    let question = Question::new(&usual, cas_api::Topic::WhichTab, options, None);
    let question = Question { id: 12, ..question };
    assert!(
        !matches!(question.read(&message), cas_api::Reply::Choice(choice) if choice >= choices)
    );
    let (verb, rest) = words::command(&message);
    if let Some(Action::Answer { choice, .. }) = words::answer(&question, &verb, rest, |_| true) {
        assert!(narrow(rest).starts_with("0012"), "an answer names its question");
        assert!(choice.is_none_or(|choice| choice < choices && verb != "no"));
    }
}

/// Nothing before a setting that starts a program makes it pass for plain.
pub fn git_config(bytes: &[u8]) {
    let config = text(bytes);
    assert!(adds_nothing(&config, &config));
    for setting in ["fsmonitor = x", "[core] pager = x", "[include]\npath = x"] {
        assert!(!adds_nothing("", &format!("{config}\n{setting}")));
    }
}

/// A secret, and a response that may have it.
pub fn secret_mask(bytes: &[u8]) {
    let [value, response] = fields(bytes);
    let binding: SecretBinding =
        serde_json::from_value(json!({ "env": "KEY", "header": "key" })).expect("a binding");
    let to = Url::parse("https://a.example").expect("an address");
    let value = text(value).replace('*', "");
    let Ok(secret) = BoundSecret::new(&binding, Right::Endpoint, &to, Ok(value)).secret else {
        return;
    };
    let (mut mask, mut seen) = (secret.mask(), Vec::<u8>::new());
    for piece in response.chunks(piece_size(response)) {
        seen.extend_from_slice(&mask.push(piece));
    }
    seen.extend_from_slice(&mask.rest());
    assert!(!secret.is_in(&seen));
    assert_eq!(seen.len(), response.len());
    assert!(seen.iter().zip(response).all(|(seen, sent)| seen == sent || *seen == b'*'));
}

/// Each field is one read from a program's pipe. No character is torn.
pub fn run_output(bytes: &[u8]) {
    let (sink, mut received) = tokio::sync::mpsc::unbounded_channel();
    let (mut capped, reads) = (Capped::new(Stream::Stdout, 32, sink), fields::<8>(bytes));
    for read in reads {
        let reading = pin!(capped.read(Some(read)));
        assert!(reading.poll(&mut Context::from_waker(Waker::noop())).is_ready());
    }
    let is_truncated = capped.finish();
    let shown: String = std::iter::from_fn(|| received.try_recv().ok()).map(|(_, it)| it).collect();
    assert!(is_truncated || shown == text(&reads.concat()));
}
