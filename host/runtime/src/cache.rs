//! Compiled code on disk, by package digest and engine configuration.
//!
//! An entry is machine code followed by a checksum. The checksum finds damage. Against forgery
//! the cache relies on its place, which no plugin and no run can write to.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use cas_os::access;
use cas_signing::VerifiedPackage;
use wasmtime::{Engine, Module, component::Component};

/// How many of a plugin's other entries stay, for a rollback or an older cas that is still in use.
const KEPT: usize = 3;

/// A component or a core module.
pub trait Compiled: Sized {
    fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Self>;

    fn code(&self) -> wasmtime::Result<Vec<u8>>;

    fn restore(checked: Checked) -> wasmtime::Result<Self>;
}

/// The bytes that [`Compiled::code`] gave for this package and engine. They were checked in memory,
/// so a later change to the file cannot reach them.
pub struct Checked<'a>(&'a Engine, &'a [u8]);

macro_rules! compiled {
    ($type:ty) => {
        impl Compiled for $type {
            fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Self> {
                Self::from_binary(engine, wasm)
            }

            fn code(&self) -> wasmtime::Result<Vec<u8>> {
                self.serialize()
            }

            #[allow(unsafe_code)]
            fn restore(Checked(engine, code): Checked) -> wasmtime::Result<Self> {
                // SAFETY: only `Entry::load` makes a `Checked`.
                unsafe { Self::deserialize(engine, code) }
            }
        }
    };
}

compiled!(Component);
compiled!(Module);

pub struct Entry<'a> {
    engine: &'a Engine,
    directory: PathBuf,
    name: String,
}

impl<'a> Entry<'a> {
    pub fn new(cache: &Path, engine: &'a Engine, package: &VerifiedPackage) -> Self {
        let mut configuration = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut configuration);
        let name = format!("{}-{:016x}.cwasm", package.digest(), configuration.finish());
        Self { engine, directory: cache.join(package.manifest().name.as_str()), name }
    }

    /// `None` if the entry is missing or damaged, or if another user could have written it.
    pub fn load<T: Compiled>(&self) -> Option<T> {
        let mut file = fs::File::open(self.directory.join(&self.name)).ok()?;
        let about = file.metadata().ok()?;
        if !access::is_own(&about) || access::mode(&about).is_some_and(|mode| mode & 0o022 != 0) {
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (code, checksum) = bytes.split_last_chunk()?;
        if *checksum != self.checksum(code) {
            return None;
        }
        T::restore(Checked(self.engine, code)).ok()
    }

    /// Needs no fsync: an entry that a crash tears fails its checksum.
    pub fn store(&self, compiled: &impl Compiled) -> io::Result<()> {
        let code = compiled.code().map_err(io::Error::other)?;
        fs::create_dir_all(&self.directory)?;
        let mut others: Vec<_> = fs::read_dir(&self.directory)?.flatten().collect();
        others.sort_by_cached_key(|old| old.metadata().and_then(|about| about.modified()).ok());
        for old in others.iter().rev().skip(KEPT) {
            let _ = fs::remove_file(old.path());
        }
        let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
        file.write_all(&code)?;
        file.write_all(&self.checksum(&code))?;
        file.persist(self.directory.join(&self.name))?;
        Ok(())
    }

    /// Covers the name too, so that one package's code never passes for another's.
    fn checksum(&self, code: &[u8]) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.name.as_bytes());
        hasher.update(code);
        hasher.finalize().to_le_bytes()
    }
}
