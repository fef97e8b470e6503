//! Serves what needs no token: the browser client's files and the pages of shared tabs.

use bytes::Bytes;
use cas_policy::Effect;
use http::{HeaderName, HeaderValue, Response, StatusCode, header::*, request::Parts};
use http_body_util::Full;
use sha2::{Digest, Sha256};
use tonic::body::Body;

use crate::{Backend, random_hex};

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";
const INDEX: &str = include_str!("../../../../web/static/index.html");
const BASE_CSP: &str =
    "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! served {
    ($name:literal, $place:literal, $kind:expr) => {
        (concat!("/", $name), $place, include_bytes!(concat!("../../../../web/", $place)), $kind)
    };
}

/// The static files. `web/build.mjs` makes those in `dist`, committed so that builds need no Node.
const FILES: &[(&str, &str, &[u8], &str)] = &[
    served!("app.js", "dist/app.js.gz", SCRIPT),
    served!("app.css", "dist/app.css.gz", "text/css; charset=utf-8"),
    served!("worker.js", "dist/worker.js.gz", SCRIPT),
    served!("licences.txt", "dist/licences.txt.gz", TEXT),
    served!("manifest.json", "static/manifest.json", "application/manifest+json"),
    served!("icon.svg", "static/icon.svg", "image/svg+xml"),
    served!("icon-192.png", "static/icon-192.png", "image/png"),
    served!("icon-512.png", "static/icon-512.png", "image/png"),
];

pub async fn page(backend: &Backend, head: &Parts) -> Response<Body> {
    let path = head.uri.path();
    if let Some(secret) = path.strip_prefix("/share/") {
        return shared(backend, secret).await;
    } else if path == "/" {
        return index();
    }
    let Some((_, place, bytes, kind)) = FILES.iter().find(|(name, ..)| *name == path) else {
        return plain(StatusCode::NOT_FOUND, "There is no such page.");
    };
    let tag = format!("\"{}\"", hex::encode(&Sha256::digest(bytes)[..12]));
    let policy = format!("{BASE_CSP}; connect-src 'self'");
    let mut headers =
        vec![(CACHE_CONTROL, "no-cache"), (ETAG, &tag), (CONTENT_SECURITY_POLICY, &policy)];
    headers.extend(place.ends_with(".gz").then_some((CONTENT_ENCODING, "gzip")));
    match head.headers.get(IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        true => respond(StatusCode::NOT_MODIFIED, kind, &headers, ""),
        false => respond(StatusCode::OK, kind, &headers, *bytes),
    }
}

/// Serves the index page. The CSP nonce is for the style sheet that the editor generates.
fn index() -> Response<Body> {
    let Ok(nonce) = random_hex() else {
        return plain(StatusCode::INTERNAL_SERVER_ERROR, "The system has no random numbers.");
    };
    let policy = format!(
        "{BASE_CSP}; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self'; \
         connect-src 'self'; manifest-src 'self'; worker-src 'self'"
    );
    let page = INDEX.replace("{nonce}", &nonce).replace("{version}", cas_grpc::VERSION);
    respond(StatusCode::OK, HTML, &[(CONTENT_SECURITY_POLICY, &policy)], page)
}

async fn shared(backend: &Backend, secret: &str) -> Response<Body> {
    // `sandbox` gives the page an opaque origin, so that it cannot reach the client's token.
    let policy = format!("{BASE_CSP}; style-src 'unsafe-inline'; sandbox");
    match backend.live_sessions.engines.shared_page(secret.to_owned()).await {
        Ok(Some(page)) if backend.allows(Effect::Share) => {
            respond(StatusCode::OK, HTML, &[(CONTENT_SECURITY_POLICY, &policy)], page)
        }
        Ok(_) => plain(StatusCode::NOT_FOUND, "This link has expired or been revoked."),
        Err(error) => {
            tracing::error!(event = "share-failed", %error);
            plain(StatusCode::INTERNAL_SERVER_ERROR, "The tab cannot be read.")
        }
    }
}

pub fn plain(status: StatusCode, text: &'static str) -> Response<Body> {
    respond(status, TEXT, &[], text)
}

fn respond(
    status: StatusCode,
    kind: &str,
    own: &[(HeaderName, &str)],
    body: impl Into<Bytes>,
) -> Response<Body> {
    let usual = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, BASE_CSP),
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "no-referrer"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
        (HeaderName::from_static("x-robots-tag"), "noindex"),
    ];
    let mut response = Response::new(Body::new(Full::new(body.into())));
    *response.status_mut() = status;
    for (name, value) in usual.iter().chain(own) {
        if let Ok(value) = HeaderValue::from_str(value) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}
