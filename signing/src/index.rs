//! A signed list of packages, which anyone can host as a static file. It helps to find a package, and
//! vouches for none: each package has its own signatures.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Digest, PluginName, PublicKey, SigningKey, keys::Signature};

const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum IndexError {
    #[error("it is not an index of plugins: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("the index has format {0}, and this cas reads format {FORMAT}; update cas")]
    Format(u32),
    #[error("the index was changed after it was signed")]
    Signature,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginIndex {
    /// When it was built, in Unix time. An index that is older than a known one is refused.
    pub built: i64,
    pub plugins: Vec<Listing>,
    /// The releases that must not run for those who use this index.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub revoked: BTreeSet<Digest>,
}

/// One release of one plugin.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    pub name: PluginName,
    pub version: semver::Version,
    pub description: String,
    /// Where the package is. A relative path starts from the index.
    pub source: String,
    /// The package's digest. There is none for what has yet to be imported.
    pub digest: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signed {
    format: u32,
    index: PluginIndex,
    signature: Signature,
}

impl PluginIndex {
    /// Returns the text of the file.
    pub fn sign(self, key: &SigningKey) -> Result<String, IndexError> {
        let signature = key.sign(&self.message()?);
        Ok(serde_json::to_string_pretty(&Signed { format: FORMAT, index: self, signature })? + "\n")
    }

    /// Reads a file, and returns the index with the key that has signed it.
    pub fn verify(text: &str) -> Result<(Self, PublicKey), IndexError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str::<Header>(text)?.format {
            FORMAT => {}
            other => return Err(IndexError::Format(other)),
        }
        let Signed { index, signature, .. } = serde_json::from_str(text)?;
        let key = signature.signer_of(&index.message()?).ok_or(IndexError::Signature)?;
        Ok((index, key))
    }

    /// Returns the signed bytes. They do not depend on the file's layout or its line ends.
    fn message(&self) -> Result<Vec<u8>, IndexError> {
        Ok([format!("cas index {FORMAT}\n").into_bytes(), serde_json::to_vec(self)?].concat())
    }
}
