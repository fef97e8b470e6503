//! An `oci://` address.

use std::fmt;

use cas_api::{Code, Error};
use oci_spec::distribution::Reference;
use semver::Version;

#[derive(Clone)]
pub struct Location {
    pub reference: Reference,
    /// Whether the user gave a tag or a digest. If not, the address means the newest release.
    pub exact: bool,
}

impl Location {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let bad = |why: String| {
            let why = format!("oci://{text} is not REGISTRY/REPOSITORY[:TAG]: {why}");
            Error::usage(Code::Source, why)
        };
        let (host, path) = text.split_once('/').ok_or_else(|| bad("it has no `/`".into()))?;
        // Without a host name, the reference would silently resolve to Docker Hub.
        if !host.contains(['.', ':']) && host != "localhost" {
            return Err(bad(format!("`{host}` is not a host name")));
        }
        let reference = text.parse().map_err(|why| bad(format!("{why}")))?;
        Ok(Self { reference, exact: path.contains([':', '@']) })
    }

    pub fn without_version(self) -> Self {
        let versioned =
            self.reference.digest().is_none() && self.reference.tag().and_then(version).is_some();
        Self { exact: self.exact && !versioned, ..self }
    }

    pub fn tagged(&self, tag: &str) -> Reference {
        let reference = &self.reference;
        Reference::with_tag(reference.registry().into(), reference.repository().into(), tag.into())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.exact {
            return write!(f, "oci://{}", self.reference.whole());
        }
        write!(f, "oci://{}/{}", self.reference.registry(), self.reference.repository())
    }
}

/// Parses a tag as a version. Tags cannot contain `+`, so `_` replaces it.
pub fn version(tag: &str) -> Option<Version> {
    tag.trim_start_matches('v').replace('_', "+").parse().ok()
}
