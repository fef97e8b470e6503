//! The warden's part in a run's connections.
//!
//! The run's network has only a loopback interface. When a program connects to an address at which
//! nothing listens there, its call is paused and the host is asked. After a yes, the warden listens at
//! that address and hands the listener to the host. The call itself always continues unchanged, so a
//! program gains nothing by misleading the warden.

use std::{
    collections::{HashMap, HashSet},
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket},
    os::fd::{AsFd, AsRawFd, OwnedFd},
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use libc::seccomp_notif;
use parking_lot::Mutex;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

use super::{
    names::Names,
    paused::{PausedCalls, read_memory},
};
use crate::link::{self, FromHelper, FromHost, listeners};

/// How long a port on which the run itself listens is taken to stay so. Looking takes a millisecond.
const OWN_PORT_TIME: Duration = Duration::from_millis(250);

pub struct Connections {
    link: OwnedFd,
    calls: Arc<PausedCalls>,
    names: Names,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The paused calls, by the address that the host has been asked about.
    waiting: HashMap<SocketAddr, Vec<u64>>,
    /// The addresses whose listeners the host has.
    forwarded: HashSet<SocketAddr>,
    /// When the run was last seen to listen on each port.
    own_ports: HashMap<u16, Instant>,
}

impl Connections {
    /// Starts the threads that answer name lookups on `name_server` and that obey the host.
    pub fn start(
        link: OwnedFd,
        name_server: UdpSocket,
        calls: Arc<PausedCalls>,
    ) -> io::Result<Arc<Self>> {
        link::send(&link, &FromHelper::Ready, None)?;
        let this = Arc::new(Self { link, calls, names: Names::default(), state: Mutex::default() });
        let (for_names, for_host) = (this.clone(), this.clone());
        thread::Builder::new().spawn(move || for_names.names.serve(&name_server))?;
        thread::Builder::new().spawn(move || for_host.obey())?;
        Ok(this)
    }

    /// Resumes a paused `connect`, now or when the host has answered.
    pub fn on_connect(&self, call: &seccomp_notif) {
        let mut state = self.state.lock();
        let Some(address) = target(call).filter(|it| !state.has_listener(*it)) else {
            return self.calls.resume(call.id);
        };
        let waiting = state.waiting.entry(address).or_default();
        waiting.push(call.id);
        if waiting.len() == 1 {
            drop(state);
            let host = self.names.name_of(address.ip()).unwrap_or(address.ip().to_string());
            if link::send(&self.link, &FromHelper::Wants { address, host }, None).is_err() {
                self.resume_calls(address);
            }
        }
    }

    fn resume_calls(&self, address: SocketAddr) {
        let waiting = self.state.lock().waiting.remove(&address);
        waiting.into_iter().flatten().for_each(|id| self.calls.resume(id));
    }

    fn obey(&self) -> io::Result<()> {
        for number in 0.. {
            match link::receive(&self.link)?.0 {
                FromHost::Refuse(address) => self.resume_calls(address),
                FromHost::Open(address) => {
                    if let (IpAddr::V4(ip), false) = (address.ip(), address.ip().is_loopback()) {
                        // This fails if the interface already has the address, for another port.
                        let _ = add_address(&format!("lo:{number}"), ip);
                    }
                    let listener = TcpListener::bind(address).ok();
                    self.state.lock().forwarded.extend(listener.as_ref().map(|_| address));
                    let listener = listener.as_ref().map(AsFd::as_fd);
                    link::send(&self.link, &FromHelper::Opened(address), listener)?;
                    self.resume_calls(address);
                }
                FromHost::Socket(like) => {
                    let family =
                        if like.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
                    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
                    let socket = socket_with(family, SocketType::STREAM, flags, None).ok();
                    link::send(&self.link, &FromHelper::Socket, socket.as_ref().map(AsFd::as_fd))?;
                }
            }
        }
        Ok(())
    }
}

impl State {
    fn has_listener(&mut self, address: SocketAddr) -> bool {
        let is_forwarded = self.forwarded.contains(&address);
        if is_forwarded || !address.ip().is_loopback() {
            return is_forwarded;
        } else if self.own_ports.get(&address.port()).is_some_and(|it| it.elapsed() < OWN_PORT_TIME)
        {
            return true;
        }
        let own = listeners(Path::new("/proc/self")).into_iter();
        let own = own.filter(|it| !self.forwarded.contains(it));
        self.own_ports = own.map(|it| (it.port(), Instant::now())).collect();
        self.own_ports.contains_key(&address.port())
    }
}

/// Returns the address that a call connects a TCP socket to, if the warden could listen there.
fn target(call: &seccomp_notif) -> Option<SocketAddr> {
    // `ip(7)` and `ipv6(7)` give the layout: the family, the port, and then the address.
    let bytes = read_memory(call.pid, call.data.args[1]).ok()?;
    let address = match u16::from_ne_bytes([bytes[0], bytes[1]]).into() {
        libc::AF_INET => IpAddr::from(*bytes[4..].first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*bytes[8..].first_chunk::<16>()?).to_canonical(),
        _ => return None,
    };
    let address = match address {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED | Ipv6Addr::LOCALHOST) => Ipv6Addr::LOCALHOST.into(),
        IpAddr::V6(_) => return None,
        IpAddr::V4(_) => address,
    };
    let socket = format!("/proc/{}/fd/{}", call.pid, call.data.args[0] as libc::c_int);
    let mut protocol = [0; 32];
    rustix::fs::getxattr(socket, "system.sockprotoname", &mut protocol).ok()?;
    let is_tcp = protocol.starts_with(b"TCP") || protocol.starts_with(b"MPTCP");
    is_tcp.then(|| SocketAddr::new(address, u16::from_be_bytes([bytes[2], bytes[3]])))
}

/// Brings up the run's private loopback interface, so that it can connect to its own servers.
pub fn raise_loopback() -> io::Result<()> {
    let flags = libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short };
    configure("lo", libc::SIOCSIFFLAGS as _, flags)
}

fn add_address(label: &str, address: Ipv4Addr) -> io::Result<()> {
    let mut sa_data = [0; 14];
    sa_data[2..6].copy_from_slice(&address.octets().map(|byte| byte as libc::c_char));
    let ifru_addr = libc::sockaddr { sa_family: libc::AF_INET as _, sa_data };
    configure(label, libc::SIOCSIFADDR as _, libc::__c_anonymous_ifr_ifru { ifru_addr })
}

/// Makes one of the requests of `netdevice(7)`.
#[allow(unsafe_code)]
fn configure(
    interface: &str,
    request: libc::Ioctl,
    ifr_ifru: libc::__c_anonymous_ifr_ifru,
) -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name.iter_mut().zip(interface.bytes()).for_each(|(to, byte)| *to = byte as libc::c_char);
    let argument = libc::ifreq { ifr_name, ifr_ifru };
    // SAFETY: these requests read one `ifreq`, and `argument` lives until the call returns.
    match unsafe { libc::ioctl(socket.as_raw_fd(), request, &argument) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
