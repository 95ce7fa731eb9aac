//! Which connections were tried, how they ended, and how fast they were.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::NodeId;
use crate::job::PortRange;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listener {
    pub range: PortRange,
    /// The port that it got, or why it got none.
    pub port: Result<u16, String>,
}

/// A listener on `node`, as reached at one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Endpoint {
    pub range: PortRange,
    pub address: IpAddr,
    pub node: NodeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Connected,
    /// Connected, but the listener saw it come from an address that is not the dialler's.
    Translated,
    /// A reset, although our listener was there.
    Refused,
    /// An ICMP error, or a rule on the dialling host.
    Rejected,
    /// No answer at all.
    Dropped,
    NoRoute,
    /// Nothing on the link claims the address.
    NoNeighbour,
    /// Something accepted the connection, and it was not the intended host's listener.
    WrongAnswerer,
    /// The dialling host has this address too, so it would reach only itself. Nothing was sent.
    OwnAddress,
    /// Small packets arrive; full-size ones do not.
    LargePacketsLost,
}

/// Consecutive entries of `Snapshot::endpoints` that one host dialled with one outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DialRun(pub u32, pub u32, pub Outcome);

/// A brief ping-pong between two hosts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Speed {
    pub from: NodeId,
    pub to: NodeId,
    /// Measured again, with no other pair running.
    pub retest: bool,
    pub latency_us: f64,
    pub round_trips: u32,
    /// During the small messages only: a bulk transfer retransmits on healthy networks too.
    pub retransmissions: u32,
    /// From `from` to `to`, and back. None where a host was busy.
    pub mb_per_s: Option<[f64; 2]>,
    /// The share of the time spent waiting for a core: during the small messages, and the slower bulk transfer.
    pub queued: [f64; 2],
}

impl Outcome {
    pub fn connects(self) -> bool {
        matches!(self, Self::Connected | Self::Translated)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Connected => "connected",
            Self::Translated => "arrives from another address",
            Self::Refused => "refused",
            Self::Rejected => "rejected",
            Self::Dropped => "dropped",
            Self::NoRoute => "no route",
            Self::NoNeighbour => "no answer to ARP",
            Self::WrongAnswerer => "answered by something else",
            Self::OwnAddress => "reaches only itself",
            Self::LargePacketsLost => "full-size packets lost",
        }
    }
}

impl DialRun {
    /// `outcomes` must be in order of endpoint.
    pub fn pack(outcomes: impl IntoIterator<Item = (u32, Outcome)>) -> Vec<Self> {
        let mut runs: Vec<Self> = Vec::new();
        for (endpoint, outcome) in outcomes {
            match runs.last_mut() {
                Some(Self(_, last, same)) if *last + 1 == endpoint && *same == outcome => *last = endpoint,
                _ => runs.push(Self(endpoint, endpoint, outcome)),
            }
        }
        runs
    }
}

impl Speed {
    pub fn slower_direction(&self) -> Option<f64> {
        self.mb_per_s.map(|[out, back]| out.min(back))
    }

    pub fn involves(&self, node: NodeId) -> bool {
        self.from == node || self.to == node
    }
}

/// A host's speeds, in MB/s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub nominal: Option<f64>,
    /// Of all its active ports together.
    pub fabric: Option<f64>,
    /// With its fastest partner.
    pub measured: Option<f64>,
}
