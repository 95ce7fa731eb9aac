//! The commands other than the preflight, and what `--state` remembers. None of them knows the command line.

pub mod bench;
pub mod cure;
pub mod drain;
pub mod explain;
pub mod owner;
pub mod place;
pub mod rehearse;
pub mod run;
pub mod scaling;
pub mod since;
pub mod state;
pub mod trial;
pub mod usage;
pub mod why;
