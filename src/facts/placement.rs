//! The cores that ranks would land on.

use serde::{Deserialize, Serialize};

/// The cores of the job's control group, in the order in which Open MPI numbers them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topology {
    pub cores: Vec<Core>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Core {
    /// Counted from 0.
    pub socket: u32,
    /// The kernel's numbers for its hardware threads.
    pub cpus: Vec<u32>,
    /// Whether it is also in the CPU set that the job inherits.
    pub usable: bool,
}

impl Topology {
    /// Each with its number.
    pub fn usable(&self) -> impl Iterator<Item = (u32, &Core)> {
        (0..).zip(&self.cores).filter(|(_, core)| core.usable)
    }

    pub fn usable_cores(&self) -> u32 {
        self.usable().count() as u32
    }

    pub fn usable_cpus(&self) -> u32 {
        self.usable().map(|(_, core)| core.cpus.len() as u32).sum()
    }
}
