//! How a user's own processes reach their backend. Its files are in a folder that is theirs alone.

use std::{
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use cas_os::socket;
use tokio::io::{AsyncRead, AsyncWrite};

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Duplex for T {}

#[derive(Clone)]
pub struct Folder(PathBuf);

/// There is one at most for a folder.
pub struct Listener {
    // Dropped first, so that it never removes the next backend's socket.
    listener: socket::Listener,
    _lock: File,
}

impl Folder {
    pub fn of(cas_home: &Path) -> Self {
        Self(cas_home.join("backend"))
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("socket")
    }

    pub fn token_file(&self) -> PathBuf {
        self.0.join("token")
    }

    /// It fails unless the other end is this user's.
    pub async fn connect(&self) -> io::Result<impl Duplex> {
        socket::connect(self.socket()).await
    }

    /// `None` if another backend is running.
    pub fn listen(&self) -> io::Result<Option<Listener>> {
        socket::make_private(&self.0)?;
        let lock = File::create(self.0.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        Ok(Some(Listener { listener: socket::Listener::bind(self.socket())?, _lock: lock }))
    }

    /// Blocks until no backend is running.
    pub fn wait_for_the_end(&self) -> io::Result<()> {
        File::open(self.0.join("lock"))?.lock()
    }
}

impl Listener {
    /// Another user's connection is an error.
    pub async fn accept(&mut self) -> io::Result<impl Duplex + use<>> {
        self.listener.accept().await
    }
}
