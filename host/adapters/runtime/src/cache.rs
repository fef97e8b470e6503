//! The disk cache of compiled code, keyed by the digest of a package's code and the wasmtime configuration.
//!
//! An entry is machine code followed by a checksum, which detects damage but not forgery. Forgery
//! is prevented by the cache's location, which no plugin and no run can write to.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

use cas_os::access;
use cas_signing::VerifiedPackage;
use wasmtime::{Engine, Module, component::Component};

/// How many of a plugin's other entries are kept, for a rollback or an older cas still in use.
const KEPT: usize = 3;

/// Compiled code that can be cached: a component or a core module.
pub trait Compiled: Sized {
    fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Self>;

    fn code(&self) -> wasmtime::Result<Vec<u8>>;

    fn restore(checked: Checked) -> wasmtime::Result<Self>;
}

/// A file that only this user can write, and that starts with the output of [`Compiled::code`] for
/// this package and engine. That stays true, since cas replaces entries and never edits them.
pub struct Checked<'a>(&'a Engine, &'a Path);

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
            fn restore(Checked(engine, file): Checked) -> wasmtime::Result<Self> {
                // SAFETY: only `Entry::load` makes a `Checked`.
                unsafe {
                    // Mapping the file saves two copies, but fails on a `noexec` file system.
                    Self::deserialize_file(engine, file)
                        .or_else(|_| Self::deserialize(engine, fs::read(file)?))
                }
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
        let name = format!("{}-{:016x}.cwasm", package.code_digest(), configuration.finish());
        Self { engine, directory: cache.join(package.manifest().name.as_str()), name }
    }

    /// Returns the cached code, unless it is missing, damaged or writable by another user.
    pub fn load<T: Compiled>(&self) -> Option<T> {
        let path = self.directory.join(&self.name);
        let file = fs::File::open(&path).ok()?;
        let about = file.metadata().ok()?;
        if !access::is_own(&about) || access::mode(&about).is_some_and(|mode| mode & 0o022 != 0) {
            return None;
        }
        let (mut stored, mut reader) = ([0; 4], BufReader::with_capacity(32 << 10, &file));
        let checksum = self.checksum(reader.by_ref().take(about.len().checked_sub(4)?)).ok()?;
        reader.read_exact(&mut stored).ok().filter(|()| stored == checksum)?;
        T::restore(Checked(self.engine, &cas_os::folder::pinned(&file, &path))).ok()
    }

    /// Stores an entry and evicts old ones. It needs no fsync: a torn entry fails its checksum.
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
        file.write_all(&self.checksum(&*code)?)?;
        file.persist(self.directory.join(&self.name))?;
        Ok(())
    }

    /// Checksums the entry's name with its code, so one package's code cannot pass for another's.
    fn checksum(&self, mut code: impl BufRead) -> io::Result<[u8; 4]> {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.name.as_bytes());
        while let piece @ [_, ..] = code.fill_buf()? {
            let length = piece.len();
            hasher.update(piece);
            code.consume(length);
        }
        Ok(hasher.finalize().to_le_bytes())
    }
}
