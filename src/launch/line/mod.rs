//! What follows `--`.

pub mod command;
pub mod options;
pub mod placement;
pub mod refusal;
pub mod values;
