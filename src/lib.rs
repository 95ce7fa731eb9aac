//! The parts of the `clustercheck` binary. `docs/architecture.md` is the map; none of this is a stable API.

pub mod commands;
pub mod explain;
pub mod finding;
pub mod hosts;
pub mod report;
pub mod scaling;
pub mod text;
