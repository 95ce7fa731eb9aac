//! Questions about logins that need no login.

use std::io;
use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use socket2::SockRef;

use super::Question;
use super::pingpong::tcp_info;
use crate::base::process;
use crate::base::text::hex;

const WAIT: Duration = Duration::from_millis(900);

/// Sends each sshd a small packet and then a full-size one, to learn why a login stalled.
#[derive(Clone, Serialize, Deserialize)]
pub struct SendFullSize {
    pub servers: Vec<SocketAddr>,
}

impl Question for SendFullSize {
    /// For each, whether only the full-size packet went unacknowledged.
    type Answer = Vec<bool>;

    fn budget(&self) -> Duration {
        WAIT * 3 * self.servers.len().div_ceil(16) as u32
    }

    fn answer(self) -> Vec<bool> {
        process::map_parallel(&self.servers, |server| loses_only_full_size(server).unwrap_or(false))
    }
}

fn loses_only_full_size(server: &SocketAddr) -> io::Result<bool> {
    let mut stream = TcpStream::connect_timeout(server, WAIT)?;
    stream.set_nodelay(true)?;
    // A well-formed SSH_MSG_IGNORE, so that sshd has nothing to complain of.
    let length = (SockRef::from(&stream).tcp_mss()? + 16).next_multiple_of(8);
    let mut ignore = [&(length - 4).to_be_bytes()[..], &[4, 2], &(length - 14).to_be_bytes()].concat();
    ignore.resize(length as usize, 0);
    let mut is_acknowledged = |bytes: &[u8]| {
        stream.write_all(bytes)?;
        let started = Instant::now();
        while tcp_info(&stream).tcpi_unacked > 0 && started.elapsed() < WAIT {
            std::thread::sleep(Duration::from_millis(5));
        }
        io::Result::Ok(tcp_info(&stream).tcpi_unacked == 0)
    };
    Ok(is_acknowledged(b"SSH-2.0-clustercheck\r\n")? && !is_acknowledged(&ignore)?)
}

/// Fingerprints what this host would log in with. Hosts that agree have one client, configuration and set of keys.
#[derive(Clone, Serialize, Deserialize)]
pub struct LoginKit;

impl Question for LoginKit {
    type Answer = String;

    fn budget(&self) -> Duration {
        Duration::from_secs(4)
    }

    fn answer(self) -> String {
        // The fingerprint is compared during the run, and never stored.
        let script = r#"ssh=$(command -v ssh); PATH=/usr/bin:/bin:$PATH; id -u; ls -lnL "$ssh" | cut -d' ' -f1-5
            cksum ~/.ssh/* /etc/ssh/ssh_config /etc/ssh/ssh_config.d/* /etc/ssh/ssh_known_hosts
            echo "${SSH_AUTH_SOCK:+agent}""#;
        let output = process::run(process::shell().args(["-c", script]), self.budget(), 1 << 20);
        hex(&Sha256::digest(output.stdout))
    }
}
