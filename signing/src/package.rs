//! The sections of a package, its digest and its signatures.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{BinaryReader, BinaryReaderError, Parser};

use crate::{Manifest, ManifestError, PublicKey, SigningKey};

pub const MAX_PACKAGE_BYTES: usize = 128 << 20;

const MANIFEST_SECTION: &str = "cas.manifest";
const SIGNATURE_SECTION: &str = "cas.signatures";
const HEADER_BYTES: usize = 8;
const CUSTOM_SECTION_ID: u8 = 0;
const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error("the file is larger than the limit of {} MiB", MAX_PACKAGE_BYTES >> 20)]
    TooLarge,
    #[error("the file is not a WebAssembly component")]
    NotAComponent,
    #[error("the file is cut short or damaged: {0}")]
    Damaged(#[from] BinaryReaderError),
    #[error("the file has more than one `{0}` section")]
    Duplicate(&'static str),
    #[error("the file has no manifest")]
    NoManifest,
    #[error("the manifest is not UTF-8: {0}")]
    Encoding(#[from] std::str::Utf8Error),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error("the signatures cannot be read: {0}")]
    Signatures(#[from] serde_json::Error),
    #[error("the package has format {0}, and this cas reads format {FORMAT}; update cas")]
    Format(u32),
}

/// A package's identity: SHA-256 of every byte outside its signature section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest([u8; 32]);

impl Digest {
    /// What a key signs. The prefix keeps the signature from meaning anything elsewhere.
    fn statement(&self) -> Vec<u8> {
        [b"cas package 1\0".as_slice(), &self.0].concat()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

#[derive(Serialize, Deserialize)]
struct SignatureList {
    format: u32,
    signatures: Vec<Signature>,
}

/// The key is kept as text, so that a signature of an unknown algorithm is only skipped.
#[derive(Serialize, Deserialize)]
pub(crate) struct Signature {
    key: String,
    signature: String,
}

impl Signature {
    pub(crate) fn claims(&self, key: &PublicKey) -> bool {
        self.key == key.to_string()
    }

    pub(crate) fn holds(&self, key: &PublicKey, digest: &Digest) -> bool {
        hex::decode(&self.signature).is_ok_and(|bytes| key.accepts(&digest.statement(), &bytes))
    }
}

/// A component with its two cas sections located.
pub(crate) struct Sections<'a> {
    bytes: &'a [u8],
    manifest: Option<&'a [u8]>,
    signatures: Option<(Range<usize>, &'a [u8])>,
}

impl<'a> Sections<'a> {
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, PackageError> {
        if bytes.len() > MAX_PACKAGE_BYTES {
            return Err(PackageError::TooLarge);
        }
        if !Parser::is_component(bytes) {
            return Err(PackageError::NotAComponent);
        }
        let mut found = Self { bytes, manifest: None, signatures: None };
        let mut reader = BinaryReader::new(bytes, 0);
        reader.read_bytes(HEADER_BYTES)?;
        while !reader.eof() {
            let start = reader.current_position();
            let id = reader.read_u8()?;
            let mut section = reader.read_reader()?;
            if id != CUSTOM_SECTION_ID {
                continue;
            }
            let name = section.read_string()?;
            let data = section.read_bytes(section.bytes_remaining())?;
            let whole = start..reader.current_position();
            if name == MANIFEST_SECTION && found.manifest.replace(data).is_some() {
                return Err(PackageError::Duplicate(MANIFEST_SECTION));
            }
            if name == SIGNATURE_SECTION && found.signatures.replace((whole, data)).is_some() {
                return Err(PackageError::Duplicate(SIGNATURE_SECTION));
            }
        }
        Ok(found)
    }

    pub(crate) fn manifest(&self) -> Result<Manifest, PackageError> {
        Ok(str::from_utf8(self.manifest.ok_or(PackageError::NoManifest)?)?.parse()?)
    }

    pub(crate) fn signatures(&self) -> Result<Vec<Signature>, PackageError> {
        let Some((_, data)) = &self.signatures else { return Ok(Vec::new()) };
        match serde_json::from_slice(data)? {
            SignatureList { format: FORMAT, signatures } => Ok(signatures),
            SignatureList { format, .. } => Err(PackageError::Format(format)),
        }
    }

    pub(crate) fn digest(&self) -> Digest {
        let [before, after] = self.signed_bytes();
        Digest(Sha256::new().chain_update(before).chain_update(after).finalize().into())
    }

    fn signed_bytes(&self) -> [&'a [u8]; 2] {
        match &self.signatures {
            Some((whole, _)) => [&self.bytes[..whole.start], &self.bytes[whole.end..]],
            None => [self.bytes, &[]],
        }
    }

    /// The component without its signatures, and with one more section.
    fn extended(&self, name: &str, data: &[u8]) -> Vec<u8> {
        let mut bytes = self.signed_bytes().concat();
        CustomSection { name: name.into(), data: data.into() }.append_to_component(&mut bytes);
        bytes
    }
}

/// Makes an unsigned package of a component and the text of its `plugin.toml`.
pub fn pack(component: &[u8], manifest: &str) -> Result<Vec<u8>, PackageError> {
    manifest.parse::<Manifest>()?;
    let sections = Sections::read(component)?;
    if sections.manifest.is_some() {
        return Err(PackageError::Duplicate(MANIFEST_SECTION));
    }
    Ok(sections.extended(MANIFEST_SECTION, manifest.as_bytes()))
}

/// Adds a signature. Those of other keys stay, and so does the digest.
pub fn sign(package: &[u8], key: &SigningKey) -> Result<Vec<u8>, PackageError> {
    let sections = Sections::read(package)?;
    sections.manifest()?;
    let mut signatures = sections.signatures()?;
    signatures.retain(|signature| !signature.claims(&key.public()));
    signatures.push(Signature {
        key: key.public().to_string(),
        signature: hex::encode(key.sign(&sections.digest().statement())),
    });
    let list = serde_json::to_vec(&SignatureList { format: FORMAT, signatures })?;
    Ok(sections.extended(SIGNATURE_SECTION, &list))
}

/// The manifest as the package states it. Nothing is verified, so it proves nothing.
pub fn peek_manifest(package: &[u8]) -> Result<Manifest, PackageError> {
    Sections::read(package)?.manifest()
}
