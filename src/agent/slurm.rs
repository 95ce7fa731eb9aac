//! Slurm's services on this host, and plain connections to others'. Nothing here calls the controller.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::resolve::Resolve;
use super::{Question, dial, processes, read_small};
use crate::agent::gate;
use crate::base::process;
use crate::base::process::Ending;
use crate::facts::{Munge, Outcome, Reply, Services, Slurmd};

/// munge tries again for two seconds before it says that munged is not running.
const MUNGE_TIMEOUT: Duration = Duration::from_secs(3);
/// Covers one retransmission of a lost SYN.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);
/// The PMIx of a step allocates about this much there.
const MIN_SPOOL_BYTES: u64 = 128 << 10;
const MIN_SPOOL_INODES: u64 = 8;

#[derive(Clone, Serialize, Deserialize)]
pub struct CheckServices {
    pub slurmd_port: u16,
    pub spool_directory: String,
    /// From the launch host's munged, with nothing in it.
    pub credential: Option<String>,
}

impl Question for CheckServices {
    type Answer = Services;

    fn budget(&self) -> Duration {
        MUNGE_TIMEOUT
    }

    fn answer(self) -> Services {
        let daemons = Vec::from_iter(processes::all().into_iter().filter(|it| it.name == "slurmd" && it.state != 'Z'));
        let slurmd = match daemons.first() {
            Some(daemon) if matches!(daemon.state, 'T' | 't') => Slurmd::Stopped,
            // A site may hide other users' processes.
            None if !is_listened_on(self.slurmd_port) => Slurmd::Absent,
            _ => Slurmd::Running,
        };
        let is_spool_full = rustix::fs::statvfs(&self.spool_directory).is_ok_and(|space| {
            (space.f_blocks > 0 && space.f_bfree.saturating_mul(space.f_frsize) < MIN_SPOOL_BYTES)
                || (space.f_files > 0 && space.f_ffree < MIN_SPOOL_INODES)
        });
        Services { slurmd, munge: self.credential.as_deref().and_then(decode), is_spool_full }
    }
}

/// A connection would leave an error in slurmd's log on every run.
fn is_listened_on(port: u16) -> bool {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| read_small(path).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines()).any(|line| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        matches!(fields[..], [_, local, _, "0A", ..] if local.ends_with(&format!(":{port:04X}")))
    })
}

/// Other users can read an argument, and not the input.
fn decode(credential: &str) -> Option<Munge> {
    let mut unmunge = gate::admit("unmunge").ok()?.command();
    // The exit status is libmunge's error number.
    match process::feed(&mut unmunge, credential, MUNGE_TIMEOUT, 4096).ending {
        Ending::Exited(0 | 17) => Some(Munge::Accepts),
        Ending::Exited(6) => Some(Munge::NotRunning),
        Ending::Exited(14) => Some(Munge::OtherKey),
        Ending::Exited(15 | 16) => Some(Munge::OtherTime),
        _ => None,
    }
}

/// Connects to each name and port, and hangs up.
#[derive(Clone, Serialize, Deserialize)]
pub struct Connect {
    pub targets: Vec<(String, u16)>,
    pub pace: f64,
}

impl Connect {
    fn lookups(&self) -> Resolve {
        let names = self.targets.iter().map(|(name, _)| name.clone()).collect();
        Resolve { names, files_only: false, pace: self.pace }
    }
}

impl Question for Connect {
    /// None where the name's lookup did not end.
    type Answer = Vec<Option<Reply>>;

    fn budget(&self) -> Duration {
        self.lookups().budget() + CONNECT_TIMEOUT.mul_f64(self.pace) * (1 + self.targets.len() as u32 / 8)
    }

    fn answer(self) -> Self::Answer {
        let names = self.lookups().answer();
        process::map_parallel(&self.targets, |(name, port)| {
            let address = match names.lookups.get(name)? {
                crate::facts::Lookup::NotFound => return Some(Reply::Unresolvable),
                lookup => SocketAddr::new(lookup.first()?, *port),
            };
            Some(Reply::Dialled(match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT.mul_f64(self.pace)) {
                Ok(_) => Outcome::Connected,
                Err(error) if error.kind() == ErrorKind::TimedOut => Outcome::Dropped,
                Err(error) => dial::outcome_of(&error)?,
            }))
        })
    }
}
