//! Append-only files of length-prefixed frames. A frame that a crash has truncated is ignored.

use std::{
    fs::File,
    io::{self, Seek, SeekFrom, Write},
};

use serde::{Serialize, de::DeserializeOwned};

pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(io::Error::other)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))
}

/// Appends a frame. On failure the file is unchanged. Several writers must all use append mode.
pub fn append(mut file: &File, value: &impl Serialize) -> io::Result<()> {
    let (bytes, end) = (encode(value)?, file.seek(SeekFrom::End(0))?);
    let frame = [&(bytes.len() as u64).to_le_bytes(), &bytes[..]].concat();
    file.write_all(&frame).inspect_err(|_| drop(file.set_len(end)))
}

/// Yields the payload of each complete frame.
pub fn split(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = bytes.split_first_chunk()?;
        let (frame, rest) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        bytes = rest;
        Some(frame)
    })
}

/// Truncates an incomplete last frame, so that more frames can be appended.
pub fn mend(file: &File, bytes: &[u8]) -> io::Result<()> {
    let whole: usize = split(bytes).map(|frame| size_of::<u64>() + frame.len()).sum();
    if whole < bytes.len() { file.set_len(whole as u64) } else { Ok(()) }
}
