//! The parts of the `clustercheck` binary. `docs/architecture.md` is the map; none of this is a stable API.

pub mod agent;
pub mod bench;
#[cfg(feature = "builtin-ssh")]
pub mod builtin_ssh;
pub mod checks;
pub mod commands;
pub mod cure;
pub mod declared;
pub mod explain;
pub mod finding;
pub mod hosts;
pub mod mpi;
pub mod output;
pub mod placement;
pub mod process;
pub mod report;
pub mod scaling;
pub mod search;
pub mod snapshot;
pub mod speed;
pub mod state;
pub mod survey;
pub mod text;
pub mod transport;
pub mod trial;
pub mod usage;
