//! The script that each rank runs, and what it saw.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::launch::{Launch, Outcome};

/// A rank outlives the deadline by this much at most, even on a host that we can no longer reach.
const SECONDS_OVER: u64 = 3;

#[derive(Debug, Default)]
pub struct Sighting {
    pub host: String,
    pub rank: Option<u32>,
    /// The CPUs that it may run on, such as `0-3,8`.
    pub cpus: String,
    /// The name of its parent process.
    pub daemon: String,
    pub variables: Vec<(String, String)>,
    /// Of the daemon's command line.
    pub options: Vec<(String, String)>,
    /// The daemon's TCP connections: the descriptor, and the other end.
    pub sockets: Vec<(u32, SocketAddr)>,
}

/// The ranks' program. `next` is what it goes on to, as `probe.sh` describes.
pub fn command(launch: &Launch, next: &[String]) -> Vec<String> {
    let code = include_str!("probe.sh").lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let script = code.collect::<Vec<_>>().join("\n");
    let seconds = (launch.limit.as_secs() + SECONDS_OVER).to_string();
    let words = ["/bin/sh", "-c", &script, "clustercheck-trial", &launch.mark, &seconds];
    words.into_iter().map(str::to_owned).chain(next.iter().cloned()).collect()
}

/// In order of rank.
pub fn sightings(outcome: &Outcome) -> Vec<Sighting> {
    let mut all: Vec<Sighting> = outcome.records_of("rank").map(|fields| Sighting::parse(&fields)).collect();
    all.sort_by_key(|sighting| sighting.rank);
    all
}

impl Sighting {
    pub(super) fn parse(fields: &[&str]) -> Self {
        let mut seen = Self::default();
        for (key, value) in fields.iter().filter_map(|field| field.split_once('=')) {
            let pair = value.split_once(' ').map(|(name, value)| (name.to_owned(), value.to_owned()));
            match key {
                "host" => seen.host = value.to_owned(),
                "rank" => seen.rank = value.parse().ok(),
                "cpus" => seen.cpus = value.to_owned(),
                "daemon" => seen.daemon = value.to_owned(),
                "variable" => seen.variables.extend(pair),
                "option" => seen.options.extend(pair),
                "socket" => seen.sockets.extend(pair.and_then(|(fd, peer)| fd.parse().ok().zip(kernel_address(&peer)))),
                _ => {}
            }
        }
        seen
    }
}

/// As `/proc/net/tcp` writes it.
fn kernel_address(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let word = |index: usize| Some(u32::from_str_radix(address.get(index * 8..index * 8 + 8)?, 16).ok()?.to_ne_bytes());
    let address = match address.len() {
        8 => IpAddr::from(Ipv4Addr::from(word(0)?)),
        _ => {
            Ipv6Addr::from(<[u8; 16]>::try_from([word(0)?, word(1)?, word(2)?, word(3)?].concat()).ok()?).to_canonical()
        }
    };
    Some(SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?))
}
