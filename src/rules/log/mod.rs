//! Reading the output of a launch for the messages of `checks/findings`, for `explain` and for a failed rehearsal.

mod causes;
mod context;
mod first_error;
mod lines;
mod pattern;
pub mod scan;
mod speaker;
mod wording;

pub use self::causes::{causes, certain_cause};
pub use self::scan::Scan;
