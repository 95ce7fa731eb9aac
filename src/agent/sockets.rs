//! This host's TCP sockets, from the kernel's `sock_diag`, as `ss` reads them. It sends nothing on any of them.

use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};
use serde::{Deserialize, Serialize};

use super::processes::Process;

const BY_FAMILY: u16 = 20;
const HEADER_BYTES: usize = 16;
/// Of `inet_diag_msg`, which the attributes follow.
const MESSAGE_BYTES: usize = 72;
const TCP_INFO: u16 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SocketState {
    Established,
    SynSent,
    Listening,
}

#[derive(Clone, Debug)]
pub struct Socket {
    pub inode: u32,
    pub state: SocketState,
    pub port: u16,
    pub peer: SocketAddr,
    /// How often the oldest segment has been sent again.
    pub retransmits: u8,
    /// Segments that were sent, and not yet acknowledged.
    pub unacknowledged: u32,
    pub ms_since_data: u32,
    /// None before Linux 4.1.
    pub bytes_received: Option<u64>,
    pub ms_since_acknowledgement: u32,
}

pub fn all() -> io::Result<Vec<Socket>> {
    Ok([of_family(libc::AF_INET)?, of_family(libc::AF_INET6).unwrap_or_default()].concat())
}

/// Those that this process has open.
pub fn of<'s>(process: &Process, all: &'s [Socket]) -> Vec<&'s Socket> {
    let inodes: HashSet<u32> = process.sockets().into_iter().map(|(_, inode)| inode).collect();
    all.iter().filter(|socket| inodes.contains(&socket.inode)).collect()
}

/// The ports of those that listen.
pub fn listening<'s>(sockets: impl IntoIterator<Item = &'s Socket>) -> Vec<u16> {
    sockets.into_iter().filter(|it| it.state == SocketState::Listening).map(|it| it.port).collect()
}

fn of_family(family: i32) -> io::Result<Vec<Socket>> {
    let kernel = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )?;
    let (flags, states) = ((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16, 1_u32 << 1 | 1 << 2 | 1 << 10);
    let header = [&72_u32.to_ne_bytes()[..], &BY_FAMILY.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8]].concat();
    let wanted = [family as u8, libc::IPPROTO_TCP as u8, 1 << (TCP_INFO - 1), 0];
    rustix::net::send(&kernel, &[&header[..], &wanted, &states.to_ne_bytes(), &[0; 48]].concat(), SendFlags::empty())?;
    let (mut buffer, mut sockets) = (vec![0; 64 << 10], Vec::new());
    loop {
        let (length, _) = rustix::net::recv(&kernel, &mut buffer[..], RecvFlags::empty())?;
        let mut rest = &buffer[..length];
        while let Some(length) = number(rest, 0).map(u32::from_ne_bytes).map(|it| it as usize) {
            let message = rest.get(HEADER_BYTES..length).ok_or(io::ErrorKind::InvalidData)?;
            match number(rest, 4).map(u16::from_ne_bytes).map(i32::from) {
                Some(libc::NLMSG_DONE) => return Ok(sockets),
                Some(libc::NLMSG_ERROR) => return Err(io::ErrorKind::Unsupported.into()),
                _ => sockets.extend(parse(message)),
            }
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn parse(message: &[u8]) -> Option<Socket> {
    let mut info = message.get(MESSAGE_BYTES..)?;
    while u16::from_ne_bytes(number(info, 2)?) != TCP_INFO {
        info = info.get(usize::from(u16::from_ne_bytes(number(info, 0)?)).max(4).next_multiple_of(4)..)?;
    }
    let info = info.get(..usize::from(u16::from_ne_bytes(number(info, 0)?)))?;
    let field = |at: usize| number(info, 4 + at).map(u32::from_ne_bytes);
    let address = match i32::from(message[0]) {
        libc::AF_INET => IpAddr::from(number::<4>(message, 24)?),
        _ => Ipv6Addr::from(number::<16>(message, 24)?).to_canonical(),
    };
    Some(Socket {
        inode: u32::from_ne_bytes(number(message, 68)?),
        state: match message[1] {
            1 => SocketState::Established,
            2 => SocketState::SynSent,
            _ => SocketState::Listening,
        },
        port: u16::from_be_bytes(number(message, 4)?),
        peer: SocketAddr::new(address, u16::from_be_bytes(number(message, 6)?)),
        retransmits: message[3],
        unacknowledged: field(24)?,
        ms_since_data: field(52)?,
        bytes_received: number(info, 4 + 128).map(u64::from_ne_bytes),
        ms_since_acknowledgement: field(56)?,
    })
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn sees_a_listener_and_the_connection_to_it() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let _caller = TcpStream::connect_timeout(&address, std::time::Duration::from_secs(5)).unwrap();
        let sockets = all().unwrap();
        assert!(sockets.iter().any(|it| it.state == SocketState::Listening && it.port == address.port()));
        assert!(
            sockets
                .iter()
                .any(|it| it.state == SocketState::Established && it.peer == address && it.unacknowledged == 0)
        );
    }
}
