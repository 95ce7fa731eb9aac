//! Reading the output of a launch for the messages of `checks/findings`, for `explain` and for a failed rehearsal.

mod causes;
pub mod lines;
pub mod pattern;
pub mod scan;

pub use self::causes::{causes, certain_cause};
