//! The messages by which the helper and the host's proxy set up a run's connections. They pass over a
//! socket that keeps their bounds, and each can carry a descriptor.

use std::{
    fs,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    net::{IpAddr, SocketAddr},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::Path,
};

use rustix::{
    io::retry_on_intr,
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const LONGEST_MESSAGE: usize = 1024;

#[derive(Serialize, Deserialize)]
pub enum FromHelper {
    /// The helper pauses the run's connections.
    Ready,
    /// A program connects to `address`, which stands for `host`, and waits for an answer.
    Wants { address: SocketAddr, host: String },
    /// Answers [`FromHost::Open`], with the listener if it could be made.
    Opened(SocketAddr),
    /// Answers [`FromHost::Socket`], with the socket if it could be made.
    Socket,
}

#[derive(Serialize, Deserialize)]
pub enum FromHost {
    /// Listen at this address in the run's network, and let the waiting programs go on.
    Open(SocketAddr),
    /// Let the waiting programs go on, so that their connections fail.
    Refuse(SocketAddr),
    /// Make a TCP socket in the run's network, of the same family as this address.
    Socket(SocketAddr),
}

pub fn send(link: impl AsFd, message: &impl Serialize, fd: Option<BorrowedFd>) -> io::Result<()> {
    send_bytes(link, &serde_json::to_vec(message)?, fd)
}

/// Fails once the other side has hung up.
pub fn receive<T: DeserializeOwned>(link: impl AsFd) -> io::Result<(T, Option<OwnedFd>)> {
    let mut bytes = [0; LONGEST_MESSAGE];
    let (length, fd) = receive_bytes(link, &mut bytes)?;
    Ok((serde_json::from_slice(&bytes[..length])?, fd))
}

pub fn send_bytes(socket: impl AsFd, bytes: &[u8], fd: Option<BorrowedFd>) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if fd.is_some() {
        control.push(SendAncillaryMessage::ScmRights(fd.as_slice()));
    }
    retry_on_intr(|| sendmsg(&socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

pub fn receive_bytes(socket: impl AsFd, bytes: &mut [u8]) -> io::Result<(usize, Option<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut control, mut pieces) =
        (RecvAncillaryBuffer::new(&mut space), [IoSliceMut::new(bytes)]);
    let received =
        retry_on_intr(|| recvmsg(&socket, &mut pieces, &mut control, RecvFlags::CMSG_CLOEXEC))?;
    let fd = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
        _ => None,
    });
    Ok((received.bytes, fd))
}

/// Returns the addresses at which TCP sockets listen in a process's network, given its `/proc` folder.
/// `proc_net(5)` describes the tables.
pub fn listeners(process: &Path) -> Vec<SocketAddr> {
    const LISTEN: &str = "0A";
    let listener = |line: &str| {
        let [_, local, _, LISTEN, ..] = Vec::from_iter(line.split_whitespace())[..] else {
            return None;
        };
        let (address, port) = local.split_once(':')?;
        // The kernel prints each four bytes of an address as a number in the machine's byte order.
        let word = |at: usize| u32::from_str_radix(address.get(at..at + 8)?, 16).ok();
        let bytes = (0..4).map_while(|number| word(number * 8)).flat_map(u32::to_ne_bytes);
        let bytes = Vec::from_iter(bytes);
        let address = <[u8; 4]>::try_from(&*bytes).map(IpAddr::from);
        let address = address.or(<[u8; 16]>::try_from(&*bytes).map(IpAddr::from)).ok()?;
        Some(SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?))
    };
    let tables = ["net/tcp", "net/tcp6"].map(|name| fs::read_to_string(process.join(name)));
    tables.iter().flatten().flat_map(|table| table.lines()).filter_map(listener).collect()
}
