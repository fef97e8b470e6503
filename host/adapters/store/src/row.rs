//! The on-disk encoding of a record. Each row has its own key and checksum, so that damage is never
//! read as text, and salvage can find the row when the pages that led to it are lost.
//!
//! ```text
//! MARK, checksum: u32, length: u32, time: u64, number: u64, table, 0xff, owner, 0xff, JSON
//! ```
//!
//! Numbers are little-endian. The length counts what follows it, and the checksum covers that.

use std::time::UNIX_EPOCH;

use crate::StoreError;

/// This byte never occurs in UTF-8, so no user text can be mistaken for a row.
const SEPARATOR: u8 = 0xff;
pub const MARK: [u8; 4] = [SEPARATOR, b'c', b'a', b's'];

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub table: &'a str,
    pub owner: &'a str,
    pub number: u64,
    /// When it was written, in nanoseconds since 1970.
    pub time: u64,
    pub json: &'a [u8],
}

impl<'a> Row<'a> {
    pub fn new(table: &'a str, owner: &'a str, number: u64, json: &'a [u8]) -> Self {
        let time = UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64);
        Self { table, owner, number, time, json }
    }

    pub fn encode(&self) -> Vec<u8> {
        let (time, number) = (self.time.to_le_bytes(), self.number.to_le_bytes());
        let (table, owner, gap) = (self.table.as_bytes(), self.owner.as_bytes(), &[SEPARATOR][..]);
        let mut bytes =
            [&MARK[..], &[0; 8], &time, &number, table, gap, owner, gap, self.json].concat();
        let (head, rest) = bytes[MARK.len()..].split_at_mut(8);
        let checksum_and_length = [crc32fast::hash(rest), rest.len() as u32];
        head.copy_from_slice(checksum_and_length.map(u32::to_le_bytes).as_flattened());
        bytes
    }

    /// Decodes the row at the start of `bytes`. Returns `None` if it is incomplete or damaged.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let (checksum, rest) = bytes.strip_prefix(&MARK)?.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let rest = rest.get(..u32::from_le_bytes(*length) as usize)?;
        if crc32fast::hash(rest) != u32::from_le_bytes(*checksum) {
            return None;
        }
        let (time, rest) = rest.split_first_chunk()?;
        let (number, rest) = rest.split_first_chunk()?;
        let mut parts = rest.splitn(3, |&byte| byte == SEPARATOR);
        let (table, owner) =
            (str::from_utf8(parts.next()?).ok()?, str::from_utf8(parts.next()?).ok()?);
        let (time, number) = (u64::from_le_bytes(*time), u64::from_le_bytes(*number));
        Some(Self { table, owner, number, time, json: parts.next()? })
    }

    /// Like [`decode`](Self::decode), but also checks that the row has the expected key.
    pub fn at(table: &str, key: (&str, u64), bytes: &'a [u8]) -> Result<Self, StoreError> {
        let row =
            Self::decode(bytes).filter(|row| (row.table, (row.owner, row.number)) == (table, key));
        row.ok_or_else(|| StoreError::Damaged(format!("a row of `{table}` fails its checksum")))
    }
}
