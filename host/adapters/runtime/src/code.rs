//! Loading one package: verifying its bytes and compiling them to machine code.

use std::{
    borrow::Cow,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use cas_api::{Code, Error, Progress};
use cas_signing::{Digest, Files, Manifest, PublicKey, Trust, VerifiedPackage};
use parking_lot::Mutex;
use wasmtime::component::{Component, InstancePre};

use crate::{
    Runtime, Wasm,
    cache::{self, Compiled},
    interfaces, preview1,
    state::State,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    Memory(Cow<'static, [u8]>),
    /// A package file, which must have this digest and be signed by all of these keys.
    File(PathBuf, Digest, Vec<PublicKey>),
}

/// A cheap handle to a package's code, which is loaded on first use. Clones share the code.
#[derive(Clone)]
pub struct PluginCode(Arc<Inner>);

struct Inner {
    runtime: Arc<Runtime>,
    location: Location,
    manifest: Manifest,
    trust: Trust,
    loaded: OnceLock<Arc<Loaded>>,
    /// The package's included files, once it is loaded.
    files: OnceLock<Files>,
    /// Held while loading, so that it happens once. A failure is not cached, since it may be fixed.
    loading: Mutex<()>,
}

pub(crate) enum Loaded {
    /// `is_program` is set if it is a plain WASI program, which is run once for each call.
    Component { pre: InstancePre<State>, is_program: bool },
    /// A program for WASI preview 1, which runs without its adapter.
    Preview1(wasmtime::InstancePre<preview1::State>),
}

impl PluginCode {
    /// Creates a handle without loading anything. Loading fails unless the package has `manifest`.
    pub fn new(
        runtime: &Arc<Runtime>,
        location: Location,
        manifest: Manifest,
        trust: Trust,
    ) -> Self {
        let (runtime, (loaded, files, loading)) = (runtime.clone(), Default::default());
        Self(Arc::new(Inner { runtime, location, manifest, trust, loaded, files, loading }))
    }

    pub fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    /// Verifies and compiles the package, unless that has been done already.
    pub async fn load(&self) -> Result<(), Error> {
        self.loaded().await.map(drop)
    }

    /// Verifies the package and returns its included files, without compiling it. It blocks.
    pub fn verified_files(&self) -> Result<Files, Error> {
        self.0.verify().map(VerifiedPackage::into_files)
    }

    /// Starts [`load`](Self::load) in the background, and ignores any failure.
    pub(crate) fn warm_up(&self) {
        if self.0.loaded.get().is_none() {
            let inner = self.0.clone();
            tokio::task::spawn_blocking(move || drop(inner.load_once()));
        }
    }

    /// Describes the package's location, for messages.
    pub(crate) fn place(&self) -> String {
        match &self.0.location {
            Location::File(path, ..) => path.display().to_string(),
            Location::Memory(_) => format!("the package {}", self.0.manifest.name),
        }
    }

    pub(crate) fn files(&self) -> Option<&Files> {
        self.0.files.get()
    }

    /// Returns whether the package is a plain WASI program, and loads it to find out.
    pub(crate) async fn is_program(&self) -> Result<bool, Error> {
        Ok(!matches!(*self.loaded().await?, Loaded::Component { is_program: false, .. }))
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        &self.0.runtime
    }

    pub(crate) async fn loaded(&self) -> Result<Arc<Loaded>, Error> {
        if let Some(loaded) = self.0.loaded.get() {
            return Ok(loaded.clone());
        }
        let inner = self.0.clone();
        let loading = tokio::task::spawn_blocking(move || inner.load_once());
        let loaded = loading.await.map_err(|panic| self.0.unloadable(panic))?;
        let (guard, name) = (&self.runtime().options.guard, self.manifest().name.as_str());
        loaded.map_err(|error| match &self.0.location {
            Location::File(..) => guard.refuse_package(name, self.place(), error),
            // A package in memory is being installed, and the installer logs the refusal.
            Location::Memory(_) => error,
        })
    }
}

impl Inner {
    fn load_once(&self) -> Result<Arc<Loaded>, Error> {
        let _loading = self.loading.lock();
        let loaded = self.loaded.get().cloned().map_or_else(|| self.load().map(Arc::new), Ok)?;
        Ok(self.loaded.get_or_init(|| loaded).clone())
    }

    fn load(&self) -> Result<Loaded, Error> {
        let package = self.verify().map_err(|error| match self.location {
            Location::File(..) => error.hint("If the file is damaged, install it again."),
            Location::Memory(_) => error,
        })?;
        interfaces::check(&self.manifest, package.interfaces())?;
        let (wasm, is_program) =
            (self.runtime.wasm()?, interfaces::is_program(package.interfaces()));
        let is_for_programs = |role| interfaces::PROGRAM_ROLES.iter().any(|(own, _)| own == role);
        let is_only_a_program = is_program && self.manifest.roles.iter().all(is_for_programs);
        let loaded =
            match is_only_a_program.then(|| preview1::program_in(package.bytes())).flatten() {
                Some(module) => self
                    .compiled(wasm, &package, module)
                    .and_then(|module| preview1::link(&module).map(Loaded::Preview1)),
                None => self
                    .compiled(wasm, &package, package.bytes())
                    .and_then(|component: Component| wasm.linker.instantiate_pre(&component))
                    .map(|pre| Loaded::Component { pre, is_program }),
            };
        self.files.get_or_init(|| package.into_files());
        loaded.map_err(|error| self.unloadable(error))
    }

    fn verify(&self) -> Result<VerifiedPackage, Error> {
        let bytes = match &self.location {
            Location::Memory(bytes) => bytes.clone(),
            Location::File(path, ..) => cas_os::files::read(path, cas_signing::MAX_PACKAGE_BYTES)
                .map_err(|cause| self.unloadable(cause))?
                .into(),
        };
        let package =
            self.trust.verify(bytes).map_err(|error| Error::refused(Code::Signature, error))?;
        // The policy was checked against the index, which the user can edit, so compare the two.
        let is_as_listed = match &self.location {
            Location::Memory(_) => true,
            Location::File(_, digest, signers) => {
                *digest == package.digest()
                    && signers.iter().all(|it| package.signers().contains(it))
            }
        };
        if *package.manifest() != self.manifest || !is_as_listed {
            let why = format!("{} is not the package that was installed", self.manifest.name);
            return Err(Error::refused(Code::Manifest, why));
        }
        Ok(package)
    }

    /// Returns cached code, or compiles `bytes`, which are the package or a module inside it.
    fn compiled<T: Compiled>(
        &self,
        wasm: &Wasm,
        package: &VerifiedPackage,
        bytes: &[u8],
    ) -> wasmtime::Result<T> {
        let options = &self.runtime.options;
        let entry = cache::Entry::new(&options.cache, &wasm.engine, package);
        if let Some(cached) = entry.load() {
            return Ok(cached);
        }
        let label = format!("compiling {}", self.manifest.name);
        let report = |finished| (options.progress)(Progress::waiting(&label, finished));
        report(false);
        let compiled = T::compile(&wasm.engine, bytes);
        if let Ok(code) = &compiled {
            // If caching fails, the next start is only slower.
            let _ = entry.store(code);
        }
        report(true);
        compiled
    }

    fn unloadable(&self, cause: impl std::fmt::Display) -> Error {
        Error::refused(Code::Plugin, format!("{} cannot be loaded: {cause:#}", self.manifest.name))
    }
}
