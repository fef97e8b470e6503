//! Which keys speak for which publisher, and the check that a package was signed by one.

use std::borrow::Cow;

use crate::{Digest, Manifest, PackageError, PluginName, PublicKey, package::Sections};

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error(transparent)]
    Package(#[from] PackageError),
    #[error("{0} is not signed")]
    Unsigned(PluginName),
    #[error("{0} is not signed by a key that is trusted for its publisher")]
    Untrusted(PluginName),
    #[error("{0} was changed after it was signed")]
    Altered(PluginName),
}

/// Binds publisher names to keys.
#[derive(Clone, Debug, Default)]
pub struct Trust(Vec<(String, PublicKey)>);

/// The bytes of a package whose publisher signed exactly these bytes.
#[derive(Debug)]
pub struct VerifiedPackage {
    bytes: Cow<'static, [u8]>,
    manifest: Manifest,
    digest: Digest,
}

impl Trust {
    pub fn with(mut self, publisher: &str, key: PublicKey) -> Self {
        self.0.push((publisher.to_owned(), key));
        self
    }

    pub fn verify(&self, bytes: Cow<'static, [u8]>) -> Result<VerifiedPackage, VerifyError> {
        let sections = Sections::read(&bytes)?;
        let (manifest, signatures) = (sections.manifest()?, sections.signatures()?);
        if signatures.is_empty() {
            return Err(VerifyError::Unsigned(manifest.name));
        }
        let claims: Vec<_> = (self.0.iter())
            .filter(|(publisher, _)| publisher == manifest.name.publisher())
            .filter_map(|(_, key)| Some((key, signatures.iter().find(|s| s.claims(key))?)))
            .collect();
        if claims.is_empty() {
            return Err(VerifyError::Untrusted(manifest.name));
        }
        let digest = sections.digest();
        if !claims.iter().any(|(key, signature)| signature.holds(key, &digest)) {
            return Err(VerifyError::Altered(manifest.name));
        }
        Ok(VerifiedPackage { bytes, manifest, digest })
    }
}

impl VerifiedPackage {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }
}

#[cfg(test)]
mod tests {
    use wasm_encoder::{ComponentSection, CustomSection};

    use super::*;
    use crate::{SigningKey, pack, sign};

    const MANIFEST: &str = "name = 'acme/shout'\nversion = '1.0.0'\ndescription = 'Shouts'";

    fn with_section(mut bytes: Vec<u8>, name: &str, data: &str) -> Vec<u8> {
        CustomSection { name: name.into(), data: data.as_bytes().into() }
            .append_to_component(&mut bytes);
        bytes
    }

    fn unsigned() -> Vec<u8> {
        pack(&with_section(b"\0asm\x0d\0\x01\0".to_vec(), "code", "payload"), MANIFEST).unwrap()
    }

    fn signed() -> (Vec<u8>, Trust) {
        let key = SigningKey::generate().unwrap();
        (sign(&unsigned(), &key).unwrap(), Trust::default().with("acme", key.public()))
    }

    #[test]
    fn countersigning_keeps_the_digest_and_the_first_signature() {
        let (package, trust) = signed();
        let company = SigningKey::generate().unwrap();
        let both = sign(&package, &company).unwrap();
        let digest = trust.verify(package.into()).unwrap().digest();
        assert_eq!(trust.verify(both.clone().into()).unwrap().digest(), digest);
        let other = Trust::default().with("acme", company.public());
        assert_eq!(other.verify(both.into()).unwrap().digest(), digest);
    }

    #[test]
    fn a_key_speaks_only_for_its_own_publisher() {
        let key = SigningKey::generate().unwrap();
        let package = sign(&unsigned(), &key).unwrap();
        let result = Trust::default().with("other", key.public()).verify(package.into());
        assert!(matches!(result, Err(VerifyError::Untrusted(_))));
    }

    #[test]
    fn an_unsigned_package_is_refused() {
        assert!(matches!(signed().1.verify(unsigned().into()), Err(VerifyError::Unsigned(_))));
    }

    #[test]
    fn no_changed_or_missing_byte_is_accepted() {
        let (package, trust) = signed();
        for at in 0..package.len() {
            let mut changed = package.clone();
            changed[at] ^= 1;
            assert!(trust.verify(changed.into()).is_err(), "byte {at} changed");
            assert!(trust.verify(package[..at].to_vec().into()).is_err(), "cut at {at}");
        }
    }

    #[test]
    fn a_section_added_after_signing_is_refused() {
        let (package, trust) = signed();
        for (name, cause) in [
            ("cas.manifest", "more than one"),
            ("cas.signatures", "more than one"),
            ("anything", "changed after"),
        ] {
            let grown = with_section(package.clone(), name, MANIFEST);
            let error = trust.verify(grown.into()).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
