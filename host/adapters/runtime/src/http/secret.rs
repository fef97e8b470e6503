//! A secret, and the mask that hides it if its server sends it back.

use std::{collections::BTreeMap, sync::Arc};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};
use bytes::Bytes;
use cas_policy::Effect;
use cas_signing::{Right, SecretBinding};
use http::{HeaderMap, HeaderName, HeaderValue, header};
use memchr::memmem::Finder;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::{Origin, Url};

/// The shortest encoded form to mask. A shorter one is too likely to occur by chance.
const SHORTEST_FORM: usize = 12;
const SHORTEST_MASKED: usize = 4;

/// Returns a login's secret with an access token that is valid now. It may block.
type TokenSource = Arc<dyn Fn() -> Result<BoundSecret, cas_api::Error> + Send + Sync>;

/// A secret, and the one origin that a manifest binds it to.
#[derive(Clone)]
pub struct BoundSecret {
    pub name: String,
    pub origin: Origin,
    pub right: Right,
    pub optional: bool,
    /// The secret, or the reason why it is not available.
    pub secret: Result<Secret, String>,
    /// For a login, what replaces `secret` before each request.
    pub token_source: Option<TokenSource>,
}

impl BoundSecret {
    pub fn new(
        binding: &SecretBinding,
        right: Right,
        to: &Url,
        value: Result<String, String>,
    ) -> Self {
        let SecretBinding { env, optional, .. } = binding;
        let unfit = || format!("{env} has a character that cannot be part of a key");
        let secret = value.and_then(|value| Secret::new(binding, to, &value).ok_or_else(unfit));
        let (name, origin) = (env.clone(), to.origin());
        Self { name, origin, right, optional: *optional, secret, token_source: None }
    }

    pub(super) fn effect<'a>(&'a self, origin: &'a str) -> Effect<'a> {
        Effect::Secret { right: &self.right, name: &self.name, origin }
    }
}

/// A secret's value. It has no `Debug` and no getter, so it can only leave inside a request.
#[derive(Clone)]
pub struct Secret {
    header: Option<HeaderName>,
    /// Maps a full URL path to the JSON field that receives the secret.
    fields: BTreeMap<String, String>,
    value: HeaderValue,
    is_short: bool,
    forms: Arc<[Finder<'static>]>,
}

impl Secret {
    /// Returns `None` if the header or the secret has a character that HTTP cannot carry.
    fn new(binding: &SecretBinding, to: &Url, secret: &str) -> Option<Self> {
        let SecretBinding { header, fields, prefix, .. } = binding;
        let base = to.path().trim_end_matches('/');
        let fields =
            fields.iter().map(|(path, name)| (format!("{base}{path}"), name.clone())).collect();
        let header = header.as_deref().map(str::parse).transpose().ok()?;
        let mut value = HeaderValue::from_str(&format!("{prefix}{secret}")).ok()?;
        value.set_sensitive(true);
        let forms = forms(secret).into_iter().map(|form| Finder::new(&form).into_owned()).collect();
        let is_short = secret.len() < SHORTEST_FORM;
        Some(Self { header, fields, value, is_short, forms }).filter(|_| secret.is_ascii())
    }

    pub(super) fn add_to(&self, headers: &mut HeaderMap) {
        // The mask cannot find a secret in a compressed response, or one cut by a range request.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.remove(header::RANGE);
        self.header.iter().for_each(|name| _ = headers.insert(name, self.value.clone()));
    }

    pub(super) fn goes_to(&self, url: &Url) -> bool {
        self.header.is_some() || self.fields.contains_key(url.path())
    }

    /// Returns `body` with the secret added, if it is a JSON object and the path has a field.
    pub(super) fn put_into(&self, url: &Url, body: &[u8]) -> Option<Bytes> {
        let name = self.fields.get(url.path())?.clone();
        let mut object: serde_json::Map<_, _> = serde_json::from_slice(body).ok()?;
        object.insert(name, String::from_utf8_lossy(self.value.as_bytes()).into());
        Some(serde_json::Value::from(object).to_string().into())
    }

    pub(super) fn masked(&self, whole: &[u8]) -> Vec<u8> {
        let mut mask = self.mask();
        [mask.push(whole), mask.rest()].concat()
    }

    pub(super) fn is_short(&self) -> bool {
        self.is_short
    }

    pub(super) fn is_in(&self, bytes: &[u8]) -> bool {
        self.forms.iter().any(|form| form.find(bytes).is_some())
    }

    /// Whether `url` contains the secret. A short one could match any host, so the host is skipped.
    pub(super) fn is_in_address(&self, url: &Url) -> bool {
        let text = if self.is_short { &url[url::Position::BeforePath..] } else { url.as_str() };
        self.is_in(text.as_bytes()) || self.is_in(&Vec::from_iter(percent_decode_str(text)))
    }

    pub(super) fn mask(&self) -> Mask {
        Mask { forms: self.forms.clone(), held: Vec::new() }
    }
}

/// Returns the encodings in which a server might echo `secret`.
fn forms(secret: &str) -> Vec<String> {
    let json = serde_json::Value::from(secret).to_string();
    let json = &json[1..json.len() - 1];
    let escaped = |prefix: &str, special: &str| -> String {
        let escape = |c: char| {
            if special.contains(c) { format!("{prefix}{:02X}", c as u8) } else { c.into() }
        };
        secret.chars().map(escape).collect()
    };
    let mut forms = vec![
        secret.to_lowercase(),
        secret.to_uppercase(),
        hex::encode(secret),
        hex::encode_upper(secret),
        json.into(),
        json.replace('/', "\\/"),
        escaped("\\u00", "+<>&'"),
        url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string(),
        escaped("%", "+=:@ "),
    ];
    // Inside longer Base64 it starts at one of three offsets, and its edge digits vary.
    for (offset, shared) in [(0, 0), (1, 2), (2, 3)] {
        let shifted = [&[0; 2][..offset], secret.as_bytes()].concat();
        let own = shared..shifted.len() * 4 / 3;
        for alphabet in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            forms.extend(alphabet.encode(&shifted).get(own.clone()).map(str::to_owned));
        }
    }
    forms.retain(|form| form.len() >= SHORTEST_FORM);
    forms.extend((secret.len() >= SHORTEST_MASKED).then(|| secret.to_owned()));
    forms.sort();
    forms.dedup();
    forms
}

pub(super) struct Mask {
    forms: Arc<[Finder<'static>]>,
    /// The held-back end of the stream so far, which may be the start of an encoded secret.
    held: Vec<u8>,
}

impl Mask {
    /// Replaces each form of the secret with as many asterisks, even where it spans two pieces.
    pub fn push(&mut self, piece: &[u8]) -> Bytes {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend(piece);
        for form in &*self.forms {
            for at in form.find_iter(&bytes).collect::<Vec<_>>() {
                bytes[at..at + form.needle().len()].fill(b'*');
            }
        }
        // How much is held back must not depend on whether it matches the secret, or a guest could
        // have its guesses echoed and learn it byte by byte. No form contains a line feed.
        let longest = self.forms.iter().map(|form| form.needle().len()).max().unwrap_or(0);
        let line = bytes.iter().rev().take(longest).take_while(|&&byte| byte != b'\n').count();
        self.held = bytes.split_off(bytes.len() - line);
        bytes.into()
    }

    pub fn rest(self) -> Bytes {
        self.held.into()
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;

    use super::*;

    const KEY: &str = "sk-Sk/0123+456789";

    fn secret() -> Secret {
        let binding = serde_json::json!({ "env": "KEY", "fields": { "/token": "key" } });
        let to = "https://a.example/base/".parse().unwrap();
        Secret::new(&serde_json::from_value(binding).unwrap(), &to, KEY).unwrap()
    }

    #[test]
    fn a_field_gets_the_secret_at_its_own_path_alone() {
        let sent = |path: &str, body: &str| {
            let url = format!("https://a.example{path}").parse().unwrap();
            secret().put_into(&url, body.as_bytes()).map(|it| String::from_utf8(it.into()).unwrap())
        };
        assert_eq!(
            sent("/base/token?a=1", r#"{"key":"own"}"#),
            Some(format!(r#"{{"key":"{KEY}"}}"#))
        );
        for path in ["/token", "/base/token/../send", "/base/send/token", "/base/token/"] {
            assert_eq!(sent(path, "{}"), None, "{path}");
        }
        assert_eq!(sent("/base/token", "[]"), None);
    }

    fn through(text: &str, size: usize) -> String {
        let mut mask = secret().mask();
        let mut seen: Vec<u8> = text.as_bytes().chunks(size).flat_map(|it| mask.push(it)).collect();
        seen.extend(mask.rest());
        String::from_utf8(seen).unwrap()
    }

    #[test]
    fn a_secret_is_masked_wherever_the_stream_is_cut() {
        let text = format!("bad key sk-{KEY},\ntry sk-");
        for size in 1..=text.len() {
            assert_eq!(through(&text, size), "bad key sk-*****************,\ntry sk-");
        }
    }

    #[test]
    fn a_secret_is_masked_in_the_usual_encodings() {
        let within = |before: &str| BASE64_STANDARD.encode(format!("{before}{KEY} and more"));
        for text in [
            "sk-Sk%2F0123%2B456789".into(),
            "sk-Sk\\/0123+456789".into(),
            "sk-Sk/0123\\u002B456789".into(),
            KEY.to_uppercase(),
            hex::encode(KEY),
            within(""),
            within("a"),
            within("Bearer: "),
        ] {
            assert!(through(&text, 5).contains(&"*".repeat(KEY.len())), "{text}");
        }
    }

    #[test]
    fn what_is_held_back_says_nothing_of_the_secret() {
        let shown = |text: &str| secret().mask().push(text.as_bytes()).len();
        let padding = "x".repeat(100);
        assert_eq!(shown(&format!("{padding}sk-S")), shown(&format!("{padding}zzzz")));
        assert_eq!(shown("data: sk-S\n\n"), 12);
    }
}
