//! A named pipe. By default only its creator and administrators can write to it, and remote clients
//! are refused. Its name is random and stored in the user's folder, so that no other account can
//! claim it first.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::net::windows::named_pipe::{
    ClientOptions, NamedPipeClient, NamedPipeServer, ServerOptions,
};

const ERROR_PIPE_BUSY: i32 = 231;

pub struct Listener {
    next: NamedPipeServer,
    name: String,
    path: PathBuf,
}

/// Creates the folder, which inherits the access rules of the user's profile.
pub fn make_private(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)
}

pub async fn connect(path: PathBuf) -> io::Result<NamedPipeClient> {
    // If the backend was killed, anyone may have claimed its pipe's name.
    if !crate::files::is_locked(&path.with_file_name("lock")) {
        return Err(io::ErrorKind::NotFound.into());
    }
    let name = fs::read_to_string(path)?;
    loop {
        match ClientOptions::new().open(&name) {
            Err(busy) if busy.raw_os_error() == Some(ERROR_PIPE_BUSY) => {
                tokio::time::sleep(Duration::from_millis(10)).await
            }
            opened => return opened,
        }
    }
}

impl Listener {
    pub fn bind(path: PathBuf) -> io::Result<Self> {
        let name = format!(r"\\.\pipe\cas-{:016x}", getrandom::u64().map_err(io::Error::other)?);
        let next = ServerOptions::new().first_pipe_instance(true).create(&name)?;
        fs::write(&path, &name).map(|()| Self { next, name, path })
    }

    pub async fn accept(&mut self) -> io::Result<NamedPipeServer> {
        self.next.connect().await?;
        Ok(std::mem::replace(&mut self.next, ServerOptions::new().create(&self.name)?))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
