//! Fetches and publishes signed policies. No policy limits this, since it is how one is changed.

use cas_api::{Code, Error};
use cas_policy::{MAX_SIGNED_BYTES, Remote};
use url::Url;

use super::{Source, https, oci, unreachable};
use crate::{PluginRegistry, disk};

impl PluginRegistry {
    /// Downloads a remote policy. The bytes are not checked.
    pub async fn fetch_policy(&self, remote: &Remote) -> Result<Vec<u8>, Error> {
        let web = Url::parse(&remote.url).ok().filter(|url| url.scheme().starts_with("http"));
        let fetched =
            match web.map_or_else(|| Source::parse(&remote.url), |url| Ok(Source::Https(url)))? {
                Source::Https(url) => {
                    https::get(self, &url, MAX_SIGNED_BYTES).await.and_then(|answer| {
                        answer.map_err(|status| unreachable(&url, format!("it answers {status}")))
                    })
                }
                Source::Oci(location) => oci::Registry::at(self, &location).await?.policy().await,
                Source::Path(_) | Source::Import(_) => {
                    disk::read_bytes(remote.url.as_ref(), MAX_SIGNED_BYTES)
                }
            };
        // The address's query may hold a token.
        let query = Url::parse(&remote.url).ok().and_then(|url| Some(format!("?{}", url.query()?)));
        fetched.map_err(|error| match &query {
            Some(query) => Error { message: error.message.replace(query, ""), ..error },
            None => error,
        })
    }

    /// Pushes a signed policy to an OCI registry, and returns its address.
    pub async fn publish_policy(&self, signed: &str, to: &str) -> Result<String, Error> {
        let Ok(Source::Oci(location)) = Source::parse(to) else {
            return Err(Error::usage(
                Code::Source,
                "publish pushes to oci://REGISTRY/REPOSITORY[:TAG]",
            )
            .hint("For https://, put the signed file on any web server."));
        };
        oci::Registry::at(self, &location).await?.push_policy(signed).await
    }
}
