//! A content-addressed store, which keeps each file's content once under its digest.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use cas_os::access;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tempfile::{NamedTempFile, TempPath};

use crate::{delta, flush, frames, make_parent};

/// A larger file is never held in memory: it is stored whole, and is not merged.
pub const MOST_BYTES_IN_MEMORY: u64 = 64 << 20;
/// A smaller file takes one disk block anyway, so a delta would save nothing.
const FEWEST_BYTES_FOR_A_DELTA: usize = 4096;
/// Reading a file replays every delta back to a whole copy. These two bound that work.
const MOST_DELTAS: usize = 200;
const MOST_REPLAYED_BYTES: usize = 256 << 20;
const DELTA_EXTENSION: &str = "delta";

/// The SHA-256 of a file's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Reads `source` to its end, and copies it to `sink` on the way.
    pub(crate) fn of_stream(mut source: impl Read, mut sink: impl Write) -> io::Result<Self> {
        let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
        loop {
            let length = source.read(&mut buffer)?;
            if length == 0 {
                return Ok(Self(hasher.finalize().into()));
            }
            hasher.update(&buffer[..length]);
            sink.write_all(&buffer[..length])?;
        }
    }

    pub(crate) fn hex(&self) -> String {
        hex::encode(self.0)
    }
}

#[derive(Serialize, Deserialize)]
struct Delta {
    base: Digest,
    /// How many deltas lead from a whole copy to this one, itself included.
    depth: usize,
    steps: Vec<delta::Step>,
}

/// The objects in one folder.
pub struct Objects(pub PathBuf);

/// Objects in temporary files. They get their final names only after they are synced, so that no
/// reader ever finds a half-written object.
pub struct Batch<'o> {
    objects: &'o Objects,
    written: Mutex<Vec<(TempPath, PathBuf)>>,
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its copy is damaged")
}

impl Objects {
    pub fn batch(&self) -> Batch<'_> {
        Batch { objects: self, written: Mutex::default() }
    }

    fn whole_path(&self, digest: &Digest) -> PathBuf {
        let name = digest.hex();
        self.0.join(&name[..2]).join(&name[2..])
    }

    fn delta_path(&self, digest: &Digest) -> PathBuf {
        self.whole_path(digest).with_extension(DELTA_EXTENSION)
    }

    fn has(&self, digest: &Digest) -> bool {
        self.whole_path(digest).exists() || self.delta_path(digest).exists()
    }

    /// Reads an object's delta. Returns `None` if the object is stored whole.
    fn delta(&self, digest: &Digest) -> io::Result<Option<Delta>> {
        if self.whole_path(digest).exists() {
            return Ok(None);
        }
        frames::decode(&fs::read(self.delta_path(digest))?).map(Some)
    }

    /// Returns the object's file and, if it is a delta, the digest of its base.
    pub fn locate(&self, digest: &Digest) -> io::Result<(PathBuf, Option<Digest>)> {
        Ok(match self.delta(digest)? {
            Some(delta) => (self.delta_path(digest), Some(delta.base)),
            None => (self.whole_path(digest), None),
        })
    }

    pub fn read(&self, digest: &Digest) -> io::Result<Vec<u8>> {
        let (mut chain, mut base) = (Vec::new(), *digest);
        while let Some(delta) = self.delta(&base)? {
            base = delta.base;
            chain.push(delta.steps);
            (chain.len() <= 2 * MOST_DELTAS).then_some(()).ok_or_else(damaged)?;
        }
        let whole = cas_os::files::read(&self.whole_path(&base), MOST_BYTES_IN_MEMORY as usize)?;
        let bytes = chain.iter().rev().try_fold(whole, |bytes, steps| delta::apply(&bytes, steps));
        bytes.filter(|bytes| Digest::of(bytes) == *digest).ok_or_else(damaged)
    }

    /// Copies an object of any size to `sink`. Damage may be reported only after the copy.
    pub fn copy_to(&self, digest: &Digest, mut sink: impl Write) -> io::Result<()> {
        let Ok(file) = File::open(self.whole_path(digest)) else {
            return sink.write_all(&self.read(digest)?);
        };
        (Digest::of_stream(file, sink)? == *digest).then_some(()).ok_or_else(damaged)
    }
}

impl Batch<'_> {
    /// Adds an object, possibly as a delta against `earlier`. `earlier_bytes` saves reading that.
    pub fn add(
        &self,
        bytes: &[u8],
        earlier: Option<Digest>,
        earlier_bytes: Option<&[u8]>,
    ) -> io::Result<Digest> {
        let digest = Digest::of(bytes);
        if self.objects.has(&digest) {
            return Ok(digest);
        }
        let delta = earlier.and_then(|base| self.delta(bytes, base, earlier_bytes));
        let (content, path) = match &delta {
            Some(delta) => (&delta[..], self.objects.delta_path(&digest)),
            None => (bytes, self.objects.whole_path(&digest)),
        };
        let mut file = temporary(&path)?;
        file.write_all(content)?;
        self.written.lock().push((file.into_temp_path(), path));
        Ok(digest)
    }

    pub fn add_file(&self, file: File, earlier: Option<Digest>) -> io::Result<Digest> {
        if file.metadata()?.len() <= MOST_BYTES_IN_MEMORY {
            let bytes = cas_os::files::read_open(file, MOST_BYTES_IN_MEMORY as usize)?;
            return self.add(&bytes, earlier, None);
        }
        let copy = temporary(&self.objects.0.join("large").join("copy"))?;
        let digest = Digest::of_stream(file, &copy)?;
        if !self.objects.has(&digest) {
            let path = self.objects.whole_path(&digest);
            make_parent(&path)?;
            self.written.lock().push((copy.into_temp_path(), path));
        }
        Ok(digest)
    }

    /// Returns the encoded delta against `base`, if it is less than half the size of `bytes`.
    fn delta(&self, bytes: &[u8], base: Digest, known: Option<&[u8]>) -> Option<Vec<u8>> {
        (bytes.len() > FEWEST_BYTES_FOR_A_DELTA).then_some(())?;
        let depth = self.objects.delta(&base).ok()?.map_or(1, |delta| delta.depth + 1);
        (depth <= MOST_DELTAS && depth * bytes.len() <= MOST_REPLAYED_BYTES).then_some(())?;
        let steps = match known {
            Some(known) => delta::between(known, bytes),
            None => delta::between(&self.objects.read(&base).ok()?, bytes),
        };
        frames::encode(&Delta { base, depth, steps }).ok().filter(|it| it.len() < bytes.len() / 2)
    }

    /// Syncs the objects, gives them their final names, and returns the disk space they use.
    pub fn commit(self) -> io::Result<u64> {
        let (written, folder) = (self.written.into_inner(), &self.objects.0);
        flush(folder, &Vec::from_iter(written.iter().map(|(file, _)| file.to_path_buf())))?;
        let (mut bytes, mut named) = (0, Vec::new());
        for (file, path) in written {
            bytes += access::disk_bytes(&file.metadata()?);
            // An existing object may be the base of deltas, so it is never replaced.
            match file.persist_noclobber(&path) {
                Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(failed.error);
                }
                _ => named.push(path),
            }
        }
        flush(folder, &named).map(|()| bytes)
    }
}

fn temporary(beside: &Path) -> io::Result<NamedTempFile> {
    let folder = beside.parent().ok_or(io::ErrorKind::InvalidInput)?;
    NamedTempFile::new_in(folder)
        .or_else(|_| make_parent(beside).and_then(|()| NamedTempFile::new_in(folder)))
}
