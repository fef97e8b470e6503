//! The name server inside a run's network. It looks nothing up, since a query could carry data out. It
//! gives each name an address of its own, by which the name is known again when a program connects.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, UdpSocket},
};

use parking_lot::Mutex;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE, rdata::RData};

/// RFC 2544 keeps 198.18.0.0/15 out of the internet.
const FIRST_ADDRESS: u32 = Ipv4Addr::new(198, 18, 0, 2).to_bits();
const MOST_NAMES: usize = 10_000;
const SECONDS_TO_KEEP: u32 = 3600;

/// The names that have been asked for, in the order of their addresses.
#[derive(Default)]
pub struct Names(Mutex<Vec<String>>);

impl Names {
    pub fn bind() -> io::Result<UdpSocket> {
        UdpSocket::bind((Ipv4Addr::LOCALHOST, 53))
    }

    /// Answers queries for ever.
    pub fn serve(&self, socket: &UdpSocket) {
        let mut query = [0; 1500];
        loop {
            if let Ok((length, client)) = socket.recv_from(&mut query)
                && let Some(reply) = self.reply(&query[..length])
            {
                let _ = socket.send_to(&reply, client);
            }
        }
    }

    pub fn name_of(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else { return None };
        self.0.lock().get(address.to_bits().checked_sub(FIRST_ADDRESS)? as usize).cloned()
    }

    fn reply(&self, query: &[u8]) -> Option<Vec<u8>> {
        let mut reply = Packet::parse(query).ok()?.into_reply();
        reply.set_flags(PacketFlag::AUTHORITATIVE_ANSWER | PacketFlag::RECURSION_AVAILABLE);
        let question = reply.questions.first()?.clone();
        match self.address_of(&question.qname.to_string().to_ascii_lowercase()) {
            None => *reply.rcode_mut() = RCODE::NameError,
            Some(address) if question.qtype == QTYPE::TYPE(TYPE::A) => {
                let data = RData::A(address.into());
                let record = ResourceRecord::new(question.qname, CLASS::IN, SECONDS_TO_KEEP, data);
                reply.answers.push(record);
            }
            Some(_) => {}
        }
        reply.build_bytes_vec().ok()
    }

    /// RFC 6761 says what `localhost` and `invalid` mean. `arpa` is for looking up addresses.
    fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        let is_own =
            rustix::system::uname().nodename().to_bytes().eq_ignore_ascii_case(name.as_bytes());
        let top = name.rsplit('.').next()?;
        if is_own || top == "localhost" {
            return Some(Ipv4Addr::LOCALHOST);
        } else if top == "invalid" || (top == "arpa" && !name.ends_with(".home.arpa")) {
            return None;
        }
        let mut names = self.0.lock();
        let number = names.iter().position(|known| known == name).unwrap_or(names.len());
        if number == names.len() {
            (number < MOST_NAMES).then(|| names.push(name.into()))?;
        }
        Some(Ipv4Addr::from_bits(FIRST_ADDRESS + number as u32))
    }
}
