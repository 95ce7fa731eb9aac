//! Reads the output of a failed launch, and teaches what each finding means.

mod confirm;
mod harmless;
pub mod job;
pub mod manual;

use crate::rules::Code;
use crate::rules::finding::Finding;
pub use crate::rules::log::{Scan, causes};
pub use confirm::confirm;
pub use harmless::{Harmless, harmless};

/// The largest log that is read, in bytes.
pub const LOG_LIMIT: u64 = 64 << 20;

/// Of the findings in each of a job's files, those that say most. A file that only reports the end says least.
pub fn most_telling(by_file: Vec<Vec<Finding>>) -> Vec<Finding> {
    let order = |findings: &Vec<Finding>| {
        let first = findings.first();
        (first.is_none(), first.is_some_and(|it| it.code == Code::ProgramFailed), first.map(Finding::gravity))
    };
    by_file.into_iter().min_by_key(order).unwrap_or_default()
}
