//! The parts of the `clustercheck` binary. `docs/architecture.md` is the map.

mod agent;
mod base;
mod cli;
mod facts;
mod job;
mod launch;
mod report;
mod rules;
mod survey;
mod tools;

pub use cli::{Allocator, main};

/// What `tests/` uses. None of it is a stable API.
#[doc(hidden)]
pub mod testing {
    pub use crate::agent::machine::hostname;
    pub use crate::base::span::Span;
    pub use crate::base::text;
    pub use crate::facts::{Core, Topology};
    pub use crate::job::Severity;
    pub use crate::job::rankfile::{FlawKind, Rankfile};
    pub use crate::launch::slots::Picked;
    pub use crate::report::{html, junit, nagios, prometheus, terminal};
    pub use crate::rules::declared::library::Library;
    pub use crate::rules::finding::{Finding, Fix};
    pub use crate::rules::report::*;
    pub use crate::rules::{Code, FindingCode, catalog};
    pub use crate::tools::explain::{Scan, causes, confirm, manual};
}
