//! The parts of the `clustercheck` binary. `docs/architecture.md` is the map; none of this is a stable API.

pub mod agent;
pub mod base;
pub mod cli;
pub mod facts;
pub mod job;
pub mod launch;
pub mod report;
pub mod rules;
pub mod survey;
pub mod tools;
