//! Which keys are trusted for which publisher, and the check that one of them signed a package.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use serde::{Deserialize, Serialize};

use crate::{
    Digest, Inspection, Interfaces, Manifest, PackageError, PluginName, PublicKey, StatementError,
    Statements, inspect,
};

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error(transparent)]
    Package(#[from] PackageError),
    #[error("{0} is not signed")]
    Unsigned(PluginName),
    #[error("{0} was changed after it was signed: none of its signatures holds")]
    Altered(PluginName),
    #[error("{0} is not signed by a key that is trusted for its publisher")]
    Untrusted(PluginName),
    #[error("the key that signed {0} has been revoked by its publisher")]
    RevokedKey(PluginName),
    #[error("{0} {1} has been revoked by its publisher")]
    RevokedRelease(PluginName, semver::Version),
}

/// The trust store: the keys and revocations of each publisher, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trust(BTreeMap<String, Publisher>);

/// One publisher's keys and revocations. This is also the body of a statement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Publisher {
    /// The sequence number of the newest statement, or zero if there is none.
    pub sequence: u64,
    /// The current keys, which can sign both packages and statements.
    pub keys: BTreeSet<PublicKey>,
    /// Keys that were rotated out. Their packages stay valid, but their statements are ignored.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub retired_keys: BTreeSet<PublicKey>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub revoked_keys: BTreeSet<PublicKey>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub revoked_releases: BTreeSet<Digest>,
}

impl Publisher {
    pub fn vouches_for(&self, key: &PublicKey) -> bool {
        self.keys.contains(key) || self.retired_keys.contains(key)
    }

    pub(crate) fn absorb(&mut self, statement: Self) {
        self.sequence = statement.sequence;
        self.retired_keys.extend(statement.retired_keys.clone());
        self.keys.retain(|key| !self.retired_keys.contains(key));
        self.keys.extend(statement.keys.clone());
        self.retired_keys.retain(|key| !self.keys.contains(key));
        self.absorb_revocations(statement);
    }

    /// Whether all the current keys and the revocations in `statement` are already known.
    pub(crate) fn covers(&self, statement: &Self) -> bool {
        statement.keys.iter().all(|key| self.vouches_for(key) || self.revoked_keys.contains(key))
            && statement.revoked_keys.is_subset(&self.revoked_keys)
            && statement.revoked_releases.is_subset(&self.revoked_releases)
    }

    pub(crate) fn absorb_revocations(&mut self, statement: Self) {
        self.revoked_keys.extend(statement.revoked_keys);
        self.revoked_releases.extend(statement.revoked_releases);
        self.drop_revoked_keys();
    }

    pub(crate) fn drop_revoked_keys(&mut self) {
        self.keys.retain(|key| !self.revoked_keys.contains(key));
        self.retired_keys.retain(|key| !self.revoked_keys.contains(key));
    }
}

/// A package that a trusted key of its publisher has signed. Only [`Trust::verify`] makes one.
#[derive(Debug)]
pub struct VerifiedPackage {
    bytes: Cow<'static, [u8]>,
    inspection: Inspection,
    signer: PublicKey,
}

impl Trust {
    pub fn with(mut self, publisher: &str, key: PublicKey) -> Self {
        self.bind(publisher, key);
        self
    }

    /// Trusts `key` for `publisher`. Returns false if it is revoked. A retired key stays retired.
    pub fn bind(&mut self, publisher: &str, key: PublicKey) -> bool {
        let known = self.0.entry(publisher.to_owned()).or_default();
        let revoked = known.revoked_keys.contains(&key);
        if !revoked && !known.vouches_for(&key) {
            known.keys.insert(key);
        }
        !revoked
    }

    /// Forgets the publisher's keys and sequence number, but keeps its revocations.
    pub fn unbind(&mut self, publisher: &str) {
        if let Some(known) = self.0.get_mut(publisher) {
            (known.sequence, known.keys, known.retired_keys) = Default::default();
        }
        self.0.retain(|_, known| *known != Publisher::default());
    }

    /// Forgets the publisher, including its revocations, which may have come from a stolen key.
    pub fn forget(&mut self, publisher: &str) {
        self.0.remove(publisher);
    }

    pub fn publisher(&self, name: &str) -> Option<&Publisher> {
        self.0.get(name)
    }

    pub fn publishers(&self) -> impl Iterator<Item = (&String, &Publisher)> {
        self.0.iter()
    }

    /// Returns a copy that contains only `publisher`.
    #[must_use]
    pub fn only(&self, publisher: &str) -> Self {
        let known = self.0.get_key_value(publisher);
        Self(known.map(|(name, known)| (name.clone(), known.clone())).into_iter().collect())
    }

    /// Applies a publisher's statements, and returns whether anything changed.
    pub fn apply(&mut self, statements: &Statements) -> Result<bool, StatementError> {
        let mut known = self.publisher(statements.publisher()).cloned().unwrap_or_default();
        let before = known.clone();
        statements.apply_to(&mut known)?;
        let changed = known != before;
        self.0.extend(changed.then(|| (statements.publisher().to_owned(), known)));
        Ok(changed)
    }

    /// Like [`Self::apply`], but also trusts the `lent` keys for this call, without storing them.
    pub fn apply_with(
        &mut self,
        statements: &Statements,
        lent: &[PublicKey],
    ) -> Result<bool, StatementError> {
        let (name, mut all) = (statements.publisher(), self.only(statements.publisher()));
        let before = self.publisher(name).cloned().unwrap_or_default();
        lent.iter().for_each(|key| _ = all.bind(name, key.clone()));
        all.apply(statements)?;
        let mut known = all.0.remove(name).unwrap_or_default();
        for keys in [&mut known.keys, &mut known.retired_keys] {
            keys.retain(|key| before.vouches_for(key) || !lent.contains(key));
        }
        let changed = known != before;
        self.0.extend(changed.then(|| (name.to_owned(), known)));
        Ok(changed)
    }

    /// Returns the first of `signers` that is trusted for the publisher. A revoked release fails.
    pub fn check<'k>(
        &self,
        Manifest { name, version, .. }: &Manifest,
        digest: Digest,
        signers: &'k [PublicKey],
    ) -> Result<&'k PublicKey, VerifyError> {
        let untrusted = || VerifyError::Untrusted(name.clone());
        let known = self.publisher(name.publisher()).ok_or_else(untrusted)?;
        if known.revoked_releases.contains(&digest) {
            return Err(VerifyError::RevokedRelease(name.clone(), version.clone()));
        }
        signers.iter().find(|key| known.vouches_for(key)).ok_or_else(|| {
            let revoked = signers.iter().any(|key| known.revoked_keys.contains(key));
            if revoked { VerifyError::RevokedKey(name.clone()) } else { untrusted() }
        })
    }

    pub fn verify(&self, bytes: Cow<'static, [u8]>) -> Result<VerifiedPackage, VerifyError> {
        let inspection = inspect(&bytes)?;
        inspection.author()?;
        let Inspection { manifest, digest, signers, .. } = &inspection;
        let signer = self.check(manifest, *digest, signers)?.clone();
        Ok(VerifiedPackage { bytes, inspection, signer })
    }
}

impl Inspection {
    /// Returns the first key with a valid signature.
    pub fn author(&self) -> Result<&PublicKey, VerifyError> {
        self.signers.first().ok_or_else(|| match self.void {
            0 => VerifyError::Unsigned(self.manifest.name.clone()),
            _ => VerifyError::Altered(self.manifest.name.clone()),
        })
    }
}

impl VerifiedPackage {
    /// Returns the digest of the code alone, which a change of manifest or of files leaves as it is.
    pub fn code_digest(&self) -> Digest {
        self.inspection.code
    }

    pub fn into_files(self) -> crate::Files {
        self.inspection.files
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn manifest(&self) -> &Manifest {
        &self.inspection.manifest
    }

    pub fn digest(&self) -> Digest {
        self.inspection.digest
    }

    pub fn interfaces(&self) -> &Interfaces {
        &self.inspection.interfaces
    }

    /// Returns the trusted key whose signature got the package accepted.
    pub fn signer(&self) -> &PublicKey {
        &self.signer
    }

    /// Returns every key with a valid signature, trusted or not.
    pub fn signers(&self) -> &[PublicKey] {
        &self.inspection.signers
    }
}
