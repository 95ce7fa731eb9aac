//! What names mean on one host.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lookup {
    /// IPv4 addresses, in the resolver's order; IPv6 ones only if there is no other.
    Found {
        addresses: Vec<IpAddr>,
        canonical: String,
    },
    NotFound,
    /// The resolver did not finish, or could not be asked.
    Unanswered,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names {
    /// On the launch host, every lookup. Elsewhere, the host's own names, those that it may have to call home
    /// to, and any whose answer differs from the launch host's.
    pub lookups: BTreeMap<String, Lookup>,
    /// How many names were looked up, stored or not.
    pub asked: usize,
    /// The slowest lookup of a single name, measured only when the names together were slow.
    pub slowest_ms: Option<u64>,
    /// The host's DNS servers, questioned only when a lookup was slow or failed.
    pub servers: Vec<DnsServer>,
    /// This user may not read `/etc/hosts`.
    #[serde(default)]
    pub file_denied: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DnsServer {
    pub address: IpAddr,
    /// None if it did not answer.
    pub answered_ms: Option<u64>,
    pub name: String,
    pub addresses: Vec<IpAddr>,
}

impl Names {
    /// Whether one DNS server is silent, while another answers at once.
    pub fn has_one_dead_server(&self) -> bool {
        let times = || self.servers.iter().map(|server| server.answered_ms);
        times().any(|ms| ms.is_none()) && times().any(|ms| ms.is_some_and(|ms| ms < 500))
    }
}

impl Lookup {
    /// The one address that launchers use.
    pub fn first(&self) -> Option<IpAddr> {
        match self {
            Self::Found { addresses, .. } => addresses.first().copied(),
            Self::NotFound | Self::Unanswered => None,
        }
    }
}
