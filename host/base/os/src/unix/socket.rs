//! A Unix socket on which each end checks that its peer is the same user.

use std::{
    fs, io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nix::unistd::geteuid;
use tokio::net::{UnixListener, UnixStream};

pub struct Listener(UnixListener, PathBuf);

pub fn make_private(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).recursive(true).create(folder)?;
    require_own(folder.symlink_metadata()?.uid())?;
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
}

pub async fn connect(path: PathBuf) -> io::Result<UnixStream> {
    checked(UnixStream::connect(path).await?)
}

impl Listener {
    pub fn bind(path: PathBuf) -> io::Result<Self> {
        // Remove the stale socket of a backend that was killed.
        let _ = fs::remove_file(&path);
        Ok(Self(UnixListener::bind(&path)?, path))
    }

    pub async fn accept(&mut self) -> io::Result<UnixStream> {
        checked(self.0.accept().await?.0)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.1);
    }
}

fn checked(stream: UnixStream) -> io::Result<UnixStream> {
    require_own(stream.peer_cred()?.uid()).map(|()| stream)
}

fn require_own(user: u32) -> io::Result<()> {
    if user == geteuid().as_raw() {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::PermissionDenied, format!("it belongs to user {user}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_user_is_let_in() {
        let own = geteuid().as_raw();
        assert!(require_own(own).is_ok());
        assert_eq!(require_own(own ^ 1).unwrap_err().kind(), io::ErrorKind::PermissionDenied);
    }
}
