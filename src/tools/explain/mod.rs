//! Reads the output of a failed launch, and teaches what each finding means. Does no I/O.

mod confirm;
mod harmless;
pub mod manual;

pub use crate::rules::log::causes;
pub use confirm::confirm;
pub use harmless::{Harmless, harmless};

/// The largest log that is read, in bytes.
pub const LOG_LIMIT: u64 = 64 << 20;
