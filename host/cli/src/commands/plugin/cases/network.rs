//! The fake network of one test case.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use cas_runtime::Responder;
use serde::Deserialize;
use url::Url;

type Headers = BTreeMap<String, String>;

/// A request that the case expects, and its canned response.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Page {
    url: Url,
    method: Option<String>,
    /// Text that the request's body must contain.
    #[serde(default)]
    sent: String,
    /// Text that each of these headers of the request must contain.
    #[serde(default)]
    sent_headers: Headers,
    status: Option<u16>,
    #[serde(default)]
    headers: Headers,
    #[serde(default)]
    body: String,
}

impl Page {
    fn fits(&self, method: &str, url: &Url, headers: &Headers, body: &[u8]) -> bool {
        self.url == *url
            && self.method.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(method))
            && String::from_utf8_lossy(body).contains(&self.sent)
            && self.sent_headers.iter().all(|(name, part)| {
                headers.get(&name.to_lowercase()).is_some_and(|value| value.contains(part))
            })
    }
}

/// The case's pages, each with whether it has been requested.
pub struct FakeNetwork(Vec<(Page, AtomicBool)>);

impl FakeNetwork {
    pub fn new(pages: &[Page]) -> Self {
        Self(pages.iter().map(|page| (page.clone(), AtomicBool::new(false))).collect())
    }

    pub fn responder(self: Arc<Self>) -> Responder {
        Arc::new(move |method: &str, url: &Url, headers: &Headers, body: &[u8]| {
            let (page, used) =
                self.0.iter().find(|(page, _)| page.fits(method, url, headers, body))?;
            used.store(true, Ordering::Relaxed);
            Some((page.status.unwrap_or(200), page.headers.clone(), page.body.clone()))
        })
    }

    /// Describes each page that has not been requested.
    pub fn unused(&self) -> Vec<String> {
        let unused = self.0.iter().filter(|(_, used)| !used.load(Ordering::Relaxed));
        unused.map(|(page, _)| format!("`http` for {}", page.url)).collect()
    }
}
