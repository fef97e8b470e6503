//! The sections of a package, its digest and its signatures.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{
    BinaryReader, BinaryReaderError, ComponentExportSectionReader, ComponentImportSectionReader,
    Parser,
};

use crate::{Files, Manifest, ManifestError, PublicKey, SigningKey, included, keys::Signature};

pub const MAX_PACKAGE_BYTES: usize = 128 << 20;

const MANIFEST_SECTION: &str = "cas.manifest";
const FILES_SECTION: &str = "cas.files";
const SIGNATURE_SECTION: &str = "cas.signatures";
const HEADER_BYTES: usize = 8;
const CUSTOM_SECTION_ID: u8 = 0;
const IMPORT_SECTION_ID: u8 = 10;
const EXPORT_SECTION_ID: u8 = 11;
const FORMAT: u32 = 1;
const MAX_SIGNATURES: usize = 64;
const MAX_SIGNATURE_BYTES: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error("the file is larger than the limit of {} MiB", MAX_PACKAGE_BYTES >> 20)]
    TooLarge,
    #[error("the file is not a WebAssembly component; `cas plugin pack` makes one of a module")]
    NotAComponent,
    #[error("the file is cut short or damaged: {0}")]
    Damaged(#[from] BinaryReaderError),
    #[error("the file has more than one `{0}` section")]
    Duplicate(&'static str),
    #[error("the file was changed after it was signed: something follows its signatures")]
    AfterSignatures,
    #[error("the file has more than {MAX_SIGNATURES} signatures, or {} KiB of them", MAX_SIGNATURE_BYTES >> 10)]
    TooManySignatures,
    #[error("the file has a manifest already; pack the component that it was made from")]
    Packed,
    #[error("the file has no manifest; `cas plugin pack` adds one")]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    /// Returns the message that a key signs. The prefix stops reuse of the signature elsewhere.
    fn statement(&self) -> Vec<u8> {
        [b"cas package 1\0".as_slice(), &self.0].concat()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for Digest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (hex::FromHex::from_hex(text.trim_start_matches("sha256:")).map(Self))
            .map_err(|_| format!("`{text}` is not a digest of 64 hexadecimal digits"))
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

#[derive(Serialize, Deserialize)]
struct SignatureList {
    format: u32,
    signatures: Vec<Signature>,
}

/// The names that a component imports and exports.
#[derive(Clone, Debug, Default)]
pub struct Interfaces {
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

/// The metadata read from a package. It proves nothing until a signer is known to be trusted.
#[derive(Debug)]
pub struct Inspection {
    pub manifest: Manifest,
    pub digest: Digest,
    /// The digest of the component without cas's sections at its end. It identifies the compiled code.
    pub code: Digest,
    pub files: Files,
    pub interfaces: Interfaces,
    /// The keys with a valid signature, in the order in which they signed.
    pub signers: Vec<PublicKey>,
    /// The number of other signatures: those of different content or with an unknown algorithm.
    pub void: usize,
}

/// A component with cas's sections located.
struct Sections<'a> {
    /// The signed bytes: everything before the signature section, which must be last.
    signed: &'a [u8],
    /// The number of bytes up to the end of the last section that is not one of cas's.
    code_bytes: usize,
    manifest: Option<&'a [u8]>,
    files: Option<&'a [u8]>,
    signatures: Option<&'a [u8]>,
    links: Vec<(u8, BinaryReader<'a>)>,
}

impl<'a> Sections<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self, PackageError> {
        if bytes.len() > MAX_PACKAGE_BYTES {
            return Err(PackageError::TooLarge);
        }
        if !Parser::is_component(bytes) {
            return Err(PackageError::NotAComponent);
        }
        let (manifest, files, signatures, links) = Default::default();
        let mut found =
            Self { signed: bytes, code_bytes: HEADER_BYTES, manifest, files, signatures, links };
        let (mut reader, mut followed) = (BinaryReader::new(bytes, 0), false);
        reader.read_bytes(HEADER_BYTES)?;
        while !reader.eof() {
            followed |= found.signatures.is_some();
            let start = reader.current_position();
            let id = reader.read_u8()?;
            let mut section = reader.read_reader()?;
            if id != CUSTOM_SECTION_ID {
                let links = matches!(id, IMPORT_SECTION_ID | EXPORT_SECTION_ID);
                found.links.extend(links.then_some((id, section)));
                found.code_bytes = reader.current_position();
                continue;
            }
            let name = section.read_string()?;
            let data = section.read_bytes(section.bytes_remaining())?;
            if name == MANIFEST_SECTION && found.manifest.replace(data).is_some() {
                return Err(PackageError::Duplicate(MANIFEST_SECTION));
            } else if name == FILES_SECTION && found.files.replace(data).is_some() {
                return Err(PackageError::Duplicate(FILES_SECTION));
            } else if ![MANIFEST_SECTION, FILES_SECTION, SIGNATURE_SECTION].contains(&name) {
                found.code_bytes = reader.current_position();
            }
            if name == SIGNATURE_SECTION {
                if found.signatures.replace(data).is_some() {
                    return Err(PackageError::Duplicate(SIGNATURE_SECTION));
                }
                found.signed = &bytes[..start];
            }
        }
        if followed { Err(PackageError::AfterSignatures) } else { Ok(found) }
    }

    fn manifest(&self) -> Result<Manifest, PackageError> {
        Ok(str::from_utf8(self.manifest.ok_or(PackageError::NoManifest)?)?.parse()?)
    }

    fn signatures(&self) -> Result<Vec<Signature>, PackageError> {
        let Some(data) = self.signatures else { return Ok(Vec::new()) };
        if data.len() > MAX_SIGNATURE_BYTES {
            return Err(PackageError::TooManySignatures);
        }
        match serde_json::from_slice(data)? {
            SignatureList { format: FORMAT, signatures } if signatures.len() > MAX_SIGNATURES => {
                Err(PackageError::TooManySignatures)
            }
            SignatureList { format: FORMAT, signatures } => Ok(signatures),
            SignatureList { format, .. } => Err(PackageError::Format(format)),
        }
    }

    fn interfaces(&self) -> Result<Interfaces, PackageError> {
        let mut found = Interfaces::default();
        for (id, section) in self.links.iter().cloned() {
            if id == IMPORT_SECTION_ID {
                for import in ComponentImportSectionReader::new(section)? {
                    found.imports.push(import?.name.name.to_owned());
                }
            } else {
                for export in ComponentExportSectionReader::new(section)? {
                    found.exports.push(export?.name.name.to_owned());
                }
            }
        }
        Ok(found)
    }

    /// Returns the digests of the package and of its code, in one pass.
    fn digests(&self) -> (Digest, Digest) {
        let (code, rest) = self.signed.split_at(self.code_bytes);
        let hasher = Sha256::new_with_prefix(code);
        (
            Digest(hasher.clone().chain_update(rest).finalize().into()),
            Digest(hasher.finalize().into()),
        )
    }

    /// Returns the component without its signatures, and with one custom section appended.
    fn extended(&self, name: &str, data: &[u8]) -> Result<Vec<u8>, PackageError> {
        let mut bytes = self.signed.to_vec();
        CustomSection { name: name.into(), data: data.into() }.append_to_component(&mut bytes);
        // Read the result back, so that cas never produces a package that exceeds its own limits.
        Sections::read(&bytes)?.signatures()?;
        Ok(bytes)
    }
}

/// Returns a component with no code, for a plugin whose manifest says all, such as a theme.
pub fn empty_component() -> Vec<u8> {
    wasm_encoder::Component::new().finish()
}

/// Returns a package's component, without its manifest, files and signatures.
pub fn unpacked_component(package: &[u8]) -> Result<&[u8], PackageError> {
    Ok(&package[..Sections::read(package)?.code_bytes])
}

/// Builds an unsigned package from a component and the text of its `plugin.toml`.
pub fn pack(component: &[u8], manifest: &str) -> Result<Vec<u8>, PackageError> {
    pack_with(component, manifest, &Files::new())
}

/// Like [`pack`], and also packs the files that the manifest includes.
pub fn pack_with(component: &[u8], manifest: &str, files: &Files) -> Result<Vec<u8>, PackageError> {
    manifest.parse::<Manifest>()?;
    let sections = Sections::read(component)?;
    if sections.manifest.is_some() {
        return Err(PackageError::Packed);
    }
    let package = sections.extended(MANIFEST_SECTION, manifest.as_bytes())?;
    if files.is_empty() {
        return Ok(package);
    }
    Sections::read(&package)?.extended(FILES_SECTION, &included::encode(files))
}

/// Adds or replaces `key`'s signature. The digest and the order of the signatures do not change.
pub fn sign(package: &[u8], key: &SigningKey) -> Result<Vec<u8>, PackageError> {
    let sections = Sections::read(package)?;
    sections.manifest()?;
    let (mut signatures, new) =
        (sections.signatures()?, key.sign(&sections.digests().0.statement()));
    match signatures.iter_mut().find(|old| old.key() == new.key()) {
        Some(old) => *old = new,
        None => signatures.push(new),
    }
    let list = serde_json::to_vec(&SignatureList { format: FORMAT, signatures })?;
    sections.extended(SIGNATURE_SECTION, &list)
}

pub fn inspect(package: &[u8]) -> Result<Inspection, PackageError> {
    let sections = Sections::read(package)?;
    let (manifest, signatures) = (sections.manifest()?, sections.signatures()?);
    let ((digest, code), interfaces) = (sections.digests(), sections.interfaces()?);
    let files = sections.files.map(included::decode).transpose()?.unwrap_or_default();
    let signers: Vec<_> = signatures
        .iter()
        .filter_map(|signature| signature.signer_of(&digest.statement()))
        .collect();
    let void = signatures.len() - signers.len();
    Ok(Inspection { manifest, digest, code, files, interfaces, void, signers })
}

/// Reads a package's manifest without verifying any signature, so the result cannot be trusted.
pub fn peek_manifest(package: &[u8]) -> Result<Manifest, PackageError> {
    Sections::read(package)?.manifest()
}
