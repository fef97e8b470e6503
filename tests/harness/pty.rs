//! The TUI on a bare pseudo-terminal, with nothing between it and the test.

use std::{
    fs::File,
    io::{Read, Write},
    os::fd::FromRawFd,
    process::Child,
    ptr::null_mut,
};

use super::{BINARY, Cas};

pub struct Pty {
    pub child: Child,
    /// The program's side, which a shell would go on reading from.
    pub inner: File,
    outer: File,
    /// What has been written since the last text that was waited for.
    unread: Vec<u8>,
}

impl Pty {
    pub fn start(cas: &Cas, columns: u16, rows: u16) -> Self {
        let (mut outer, mut inner) = (0, 0);
        let mut size = libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        #[allow(unsafe_code)]
        // SAFETY: the pointers are valid or null, and each new descriptor gets one owner.
        let (outer, inner) = unsafe {
            assert_eq!(
                libc::openpty(&mut outer, &mut inner, null_mut(), null_mut(), &raw mut size),
                0
            );
            (File::from_raw_fd(outer), File::from_raw_fd(inner))
        };
        let mut command = cas.command(BINARY);
        command.stdin(inner.try_clone().unwrap()).stdout(inner.try_clone().unwrap());
        Self { child: command.spawn().unwrap(), inner, outer, unread: Vec::new() }
    }

    pub fn write(&mut self, keys: &str) -> &mut Self {
        self.outer.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// All that is written up to the end of `text`.
    pub fn read_until(&mut self, text: &str) -> String {
        let mut from = 0;
        loop {
            if let Some(at) =
                self.unread[from..].windows(text.len()).position(|it| it == text.as_bytes())
            {
                let read: Vec<_> = self.unread.drain(..from + at + text.len()).collect();
                return String::from_utf8_lossy(&read).into_owned();
            }
            from = self.unread.len().saturating_sub(text.len());
            let mut piece = [0; 16384];
            let length = self.outer.read(&mut piece).unwrap();
            self.unread.extend(&piece[..length]);
        }
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
