//! Policy files with an administrator's signature, which anyone can host as one static file.

use serde::{Deserialize, Serialize};

use crate::{PublicKey, SigningKey, keys::Signature};

const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("it is not a signed policy, as `cas policy sign` writes one")]
    Syntax(#[from] serde_json::Error),
    #[error("the signed policy has format {0}, and this cas reads format {FORMAT}; update cas")]
    Format(u32),
    #[error("it was changed after it was signed")]
    Altered,
    #[error("it is signed with the key {0}, which `remote.keys` does not list")]
    Untrusted(String),
}

/// What the signature covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyBundle {
    /// When it was signed, in RFC 3339. This is its version: an older one never replaces a newer one.
    pub signed: String,
    /// When it stops being valid, wherever it is found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
    pub files: Vec<PolicyText>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyText {
    pub name: String,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signed {
    format: u32,
    policy: PolicyBundle,
    signature: Signature,
}

impl PolicyBundle {
    /// Returns the text of the signed file.
    pub fn sign(self, key: &SigningKey) -> Result<String, PolicyError> {
        let signature = key.sign(&self.message()?);
        Ok(serde_json::to_string_pretty(&Signed { format: FORMAT, policy: self, signature })?
            + "\n")
    }

    /// Reads a signed file. It fails unless `is_trusted` accepts the key that has signed it.
    pub fn verify(
        text: &str,
        is_trusted: impl FnOnce(&PublicKey) -> bool,
    ) -> Result<Self, PolicyError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str::<Header>(text)?.format {
            FORMAT => {}
            other => return Err(PolicyError::Format(other)),
        }
        let Signed { policy, signature, .. } = serde_json::from_str(text)?;
        let key = signature.signer_of(&policy.message()?).ok_or(PolicyError::Altered)?;
        is_trusted(&key).then_some(policy).ok_or_else(|| PolicyError::Untrusted(key.fingerprint()))
    }

    /// Returns the signed bytes. They do not depend on the file's layout or its line ends.
    fn message(&self) -> Result<Vec<u8>, PolicyError> {
        Ok([format!("cas policy {FORMAT}\n").into_bytes(), serde_json::to_vec(self)?].concat())
    }
}
