//! Signing keys and their text form, `ALGORITHM:HEX`.

use std::{fmt, str::FromStr};

use ed25519_dalek::Signer;

const PUBLIC_PREFIX: &str = "ed25519:";
const SECRET_PREFIX: &str = "ed25519-secret:";

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("not a key: expected `{0}` and 64 hexadecimal digits")]
    Malformed(&'static str),
    #[error("the system gave no random bytes for a key: {0}")]
    Random(getrandom::Error),
}

pub struct SigningKey(ed25519_dalek::SigningKey);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(ed25519_dalek::VerifyingKey);

impl SigningKey {
    pub fn generate() -> Result<Self, KeyError> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(KeyError::Random)?;
        Ok(Self(ed25519_dalek::SigningKey::from_bytes(&seed)))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(message).to_bytes().to_vec()
    }
}

impl PublicKey {
    /// Strict verification, which refuses weak keys and malleable signatures.
    pub(crate) fn accepts(&self, message: &[u8], signature: &[u8]) -> bool {
        ed25519_dalek::Signature::from_slice(signature)
            .is_ok_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }
}

fn decode(text: &str, prefix: &'static str) -> Result<[u8; 32], KeyError> {
    let digits = text.trim().strip_prefix(prefix).ok_or(KeyError::Malformed(prefix))?;
    hex::FromHex::from_hex(digits).map_err(|_| KeyError::Malformed(prefix))
}

impl FromStr for SigningKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        Ok(Self(ed25519_dalek::SigningKey::from_bytes(&decode(text, SECRET_PREFIX)?)))
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        ed25519_dalek::VerifyingKey::from_bytes(&decode(text, PUBLIC_PREFIX)?)
            .map(Self)
            .map_err(|_| KeyError::Malformed(PUBLIC_PREFIX))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PUBLIC_PREFIX}{}", hex::encode(self.0.as_bytes()))
    }
}
