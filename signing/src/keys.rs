//! Signing keys. Key files use PEM, so OpenSSL can read and write them. Inside a package or a
//! statement, a public key is written as `ALGORITHM:HEX`.

use std::{fmt, str::FromStr};

use ed25519_dalek::{Signer, Verifier};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sm2::{
    elliptic_curve::sec1::ToSec1Point,
    pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, LineEnding},
};

/// The default SM2 signer ID, from the standard GM/T 0009.
const SM2_ID: &str = "1234567812345678";
const PEM_START: &str = "-----BEGIN";

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("it is not an Ed25519 or SM2 public key")]
    NotPublic,
    #[error("it is a private key, where the public one (KEY.pub) is wanted")]
    Private,
    #[error("it is not an Ed25519 or SM2 private key in unencrypted PKCS #8 PEM")]
    NotPrivate,
    #[error("the system gave no random bytes for a key: {0}")]
    Random(getrandom::Error),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Algorithm {
    #[default]
    Ed25519,
    Sm2,
}

impl Algorithm {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ed25519 => "ed25519",
            Self::Sm2 => "sm2",
        }
    }
}

impl FromStr for Algorithm {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        ([Self::Ed25519, Self::Sm2].into_iter().find(|a| a.name().eq_ignore_ascii_case(text)))
            .ok_or_else(|| format!("`{text}` is not ed25519 or sm2"))
    }
}

pub struct SigningKey(Secret);

enum Secret {
    Ed25519(Box<ed25519_dalek::SigningKey>),
    Sm2(Box<sm2::dsa::SigningKey>),
}

/// A public key. It stays raw bytes until it is used, so loading keys does no curve arithmetic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey {
    algorithm: Algorithm,
    bytes: Vec<u8>,
}

impl SigningKey {
    pub fn generate(algorithm: Algorithm) -> Result<Self, KeyError> {
        loop {
            let mut seed = [0; 32];
            getrandom::fill(&mut seed).map_err(KeyError::Random)?;
            let key = match algorithm {
                Algorithm::Ed25519 => Some(Self::ed25519(seed.into())),
                // One seed in four billion exceeds the order of the curve; the loop then retries.
                Algorithm::Sm2 => sm2::SecretKey::from_slice(&seed).ok().and_then(Self::sm2),
            };
            if let Some(key) = key {
                return Ok(key);
            }
        }
    }

    pub fn public(&self) -> PublicKey {
        match &self.0 {
            Secret::Ed25519(key) => PublicKey::ed25519(&key.verifying_key()),
            Secret::Sm2(key) => PublicKey::sm2(&key.verifying_key().into()),
        }
    }

    pub fn to_pem(&self) -> Result<String, KeyError> {
        let pem = match &self.0 {
            // Leave out the public key: OpenSSL 3.0 cannot read a file that includes it.
            Secret::Ed25519(key) => {
                ed25519_dalek::pkcs8::KeypairBytes { secret_key: key.to_bytes(), public_key: None }
                    .to_pkcs8_pem(LineEnding::LF)
            }
            Secret::Sm2(key) => {
                sm2::SecretKey::from(key.as_nonzero_scalar()).to_pkcs8_pem(LineEnding::LF)
            }
        };
        pem.map(|pem| pem.to_string()).map_err(|_| KeyError::NotPrivate)
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Signature {
        let bytes = match &self.0 {
            Secret::Ed25519(key) => key.sign(message).to_vec(),
            Secret::Sm2(key) => {
                Signer::<sm2::dsa::Signature>::sign(&**key, message).to_der().as_bytes().to_vec()
            }
        };
        Signature { key: self.public().to_string(), signature: hex::encode(bytes) }
    }

    fn ed25519(key: ed25519_dalek::SigningKey) -> Self {
        Self(Secret::Ed25519(Box::new(key)))
    }

    fn sm2(key: sm2::SecretKey) -> Option<Self> {
        Some(Self(Secret::Sm2(Box::new(sm2::dsa::SigningKey::new(SM2_ID, &key).ok()?))))
    }
}

impl FromStr for SigningKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let pem = tidy(text);
        (ed25519_dalek::SigningKey::from_pkcs8_pem(&pem).ok().map(Self::ed25519))
            .or_else(|| Self::sm2(sm2::SecretKey::from_pkcs8_pem(&pem).ok()?))
            .ok_or(KeyError::NotPrivate)
    }
}

impl PublicKey {
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    pub fn to_pem(&self) -> Result<String, KeyError> {
        self.encoded()?.to_pem("PUBLIC KEY", LineEnding::LF).map_err(|_| KeyError::NotPublic)
    }

    /// Returns `sha256:` and the output of `openssl pkey -pubin -outform DER | sha256sum`.
    pub fn fingerprint(&self) -> String {
        let der = self.encoded().map_or(self.bytes.clone(), |document| document.into_vec());
        format!("sha256:{}", hex::encode(Sha256::digest(der)))
    }

    /// Verifies a signature. Ed25519 uses strict mode: no weak keys or malleable signatures.
    fn accepts(&self, message: &[u8], signature: &[u8]) -> Option<()> {
        match self.algorithm {
            Algorithm::Ed25519 => {
                let signature = ed25519_dalek::Signature::from_slice(signature).ok()?;
                self.as_ed25519()?.verify_strict(message, &signature).ok()
            }
            Algorithm::Sm2 => {
                let key = sm2::dsa::VerifyingKey::new(SM2_ID, self.as_sm2()?).ok()?;
                key.verify(message, &sm2::dsa::Signature::from_der(signature).ok()?).ok()
            }
        }
    }

    fn encoded(&self) -> Result<sm2::pkcs8::Document, KeyError> {
        let document = match self.algorithm {
            Algorithm::Ed25519 => self.as_ed25519().map(|key| key.to_public_key_der()),
            Algorithm::Sm2 => self.as_sm2().map(|key| key.to_public_key_der()),
        };
        document.and_then(Result::ok).ok_or(KeyError::NotPublic)
    }

    fn as_ed25519(&self) -> Option<ed25519_dalek::VerifyingKey> {
        ed25519_dalek::VerifyingKey::try_from(&self.bytes[..]).ok().filter(|key| !key.is_weak())
    }

    fn as_sm2(&self) -> Option<sm2::PublicKey> {
        sm2::PublicKey::from_sec1_bytes(&self.bytes).ok()
    }

    fn ed25519(key: &ed25519_dalek::VerifyingKey) -> Self {
        Self { algorithm: Algorithm::Ed25519, bytes: key.to_bytes().into() }
    }

    fn sm2(key: &sm2::PublicKey) -> Self {
        Self { algorithm: Algorithm::Sm2, bytes: key.to_sec1_point(true).as_bytes().into() }
    }
}

/// Parses PEM or `ALGORITHM:HEX`, and checks that the key is a point on its curve.
impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let text = tidy(text);
        let key = if text.contains("PRIVATE KEY") {
            return Err(KeyError::Private);
        } else if text.starts_with(PEM_START) {
            (ed25519_dalek::VerifyingKey::from_public_key_pem(&text).map(|key| Self::ed25519(&key)))
                .or_else(|_| sm2::PublicKey::from_public_key_pem(&text).map(|key| Self::sm2(&key)))
                .map_err(|_| KeyError::NotPublic)?
        } else {
            text.trim().to_owned().try_into()?
        };
        key.encoded().map(|_| key)
    }
}

impl TryFrom<String> for PublicKey {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        let (algorithm, digits) = text.split_once(':').ok_or(KeyError::NotPublic)?;
        let algorithm = algorithm.parse().map_err(|_| KeyError::NotPublic)?;
        let bytes = hex::decode(digits).map_err(|_| KeyError::NotPublic)?;
        // Accept only one encoding per key, so that a revoked key cannot come back in another.
        match (algorithm, &bytes[..]) {
            (Algorithm::Ed25519, _) if bytes.len() == 32 => Ok(Self { algorithm, bytes }),
            (Algorithm::Sm2, [2 | 3, x @ ..]) if x.len() == 32 => Ok(Self { algorithm, bytes }),
            _ => Err(KeyError::NotPublic),
        }
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.algorithm.name(), hex::encode(&self.bytes))
    }
}

/// Removes what mail or an editor may add to a key: a BOM, indentation, blank lines and CRLF.
fn tidy(text: &str) -> String {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

/// A signature and its key. The key stays text, so an unknown algorithm is skipped, not an error.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Signature {
    key: String,
    signature: String,
}

impl Signature {
    /// Returns the key that claims to have signed, if it is spelled exactly as cas writes it.
    pub(crate) fn key(&self) -> Option<PublicKey> {
        PublicKey::try_from(self.key.clone()).ok().filter(|key| key.to_string() == self.key)
    }

    /// Returns the signer's key if this is a valid signature of `message`.
    pub(crate) fn signer_of(&self, message: &[u8]) -> Option<PublicKey> {
        let bytes = hex::decode(&self.signature).ok();
        let bytes = bytes.filter(|bytes| hex::encode(bytes) == self.signature)?;
        self.key().filter(|key| key.accepts(message, &bytes).is_some())
    }
}
