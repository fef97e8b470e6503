//! A secret, and the mask that hides it if a server sends it back.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, header};

/// A shorter key is a placeholder such as "none", and masking that would garble replies.
const SHORTEST_MASKED: usize = 12;

/// It has no `Debug` and no accessor: its only way out is into a request.
pub struct Secret {
    header: HeaderName,
    value: HeaderValue,
    bytes: Bytes,
}

impl Secret {
    /// `None` if the header or the secret has a character that HTTP cannot carry.
    pub fn new(header: &str, prefix: &str, secret: &str) -> Option<Self> {
        let mut value = HeaderValue::from_str(&format!("{prefix}{secret}")).ok()?;
        value.set_sensitive(true);
        let bytes = Bytes::copy_from_slice(secret.as_bytes());
        Some(Self { header: header.parse().ok()?, value, bytes }).filter(|_| secret.is_ascii())
    }

    pub(super) fn add_to(&self, headers: &mut HeaderMap) {
        headers.insert(&self.header, self.value.clone());
        // The mask cannot see into a compressed response.
        headers.remove(header::ACCEPT_ENCODING);
    }

    pub(super) fn mask(&self) -> Option<Mask> {
        let mask = Mask { secret: self.bytes.clone(), held: Vec::new() };
        Some(mask).filter(|_| self.bytes.len() >= SHORTEST_MASKED)
    }
}

pub(super) struct Mask {
    secret: Bytes,
    /// The end of the stream so far, if the secret starts like that.
    held: Vec<u8>,
}

impl Mask {
    pub fn finds(&self, bytes: &[u8]) -> bool {
        memchr::memmem::find(bytes, &self.secret).is_some()
    }

    /// Replaces the secret with as many asterisks, also where it spans pieces.
    pub fn push(&mut self, piece: &[u8]) -> Bytes {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend(piece);
        let found: Vec<_> = memchr::memmem::find_iter(&bytes, &self.secret).collect();
        for at in found {
            bytes[at..at + self.secret.len()].fill(b'*');
        }
        let overlap = (1..self.secret.len()).rev().find(|&n| bytes.ends_with(&self.secret[..n]));
        self.held = bytes.split_off(bytes.len() - overlap.unwrap_or(0));
        bytes.into()
    }

    pub fn rest(self) -> Bytes {
        self.held.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_the_stream_is_cut() {
        let secret = Secret::new("x-key", "", "sk-sk-0123456789").unwrap();
        let text = b"bad key sk-sk-sk-0123456789, try sk-";
        for size in 1..=text.len() {
            let mut mask = secret.mask().unwrap();
            let mut seen: Vec<u8> = text.chunks(size).flat_map(|piece| mask.push(piece)).collect();
            seen.extend(mask.rest());
            assert_eq!(seen, b"bad key sk-****************, try sk-");
        }
    }
}
