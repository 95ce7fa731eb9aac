//! The general reading of a log: its first real error, whether or not the catalog knows the cause.

use std::ops::Range;

use super::context;
use super::scan::{Scan, Sighting};
use crate::rules::catalog::Rank;

/// A complaint belongs to a failure if it stands at most so many lines above it.
const LINES_ABOVE: usize = 25;
/// An error's reason is on its own line, or just below it.
const LINES_BELOW: usize = 2;
/// MPI prints a stack of errors, and gives the reason in the last line of that.
const LINES_OF_A_STACK: usize = 14;
/// Where nothing shows that a process ended, a complaint counts only among so many last lines.
const LAST_LINES: usize = 8;

pub struct FirstError {
    pub error: Sighting,
    /// The system's own reason for it, such as "Permission denied".
    pub reason: Option<Sighting>,
    /// A complaint above it, which may say more.
    pub earlier: Option<Sighting>,
}

/// `all` are the messages that count wherever they stand, and `failures` those of them to start from. Both are in the
/// order of the log.
pub fn first_error(scan: &Scan, all: &[Sighting], failures: &[&Sighting]) -> Option<FirstError> {
    let log = &scan.log;
    // A line that the catalog knows is not read again by its form.
    let first_of = |ranks: &[Rank], within: Range<usize>| {
        let is_known = |found: &Sighting| {
            let line = log.line_around(found.range.start);
            let next = all.get(all.partition_point(|it| it.range.start < line.start));
            next.is_some_and(|it| it.range.start < line.end && !it.message.rank.is_general() && !it.message.fallback)
        };
        scan.sightings(ranks, &within).into_iter().find(|found| found.range.start < within.end && !is_known(found))
    };
    let complaint_in = |within| first_of(&[Rank::Complaint, Rank::PassedOn], within);

    // Launchers and ranks write to different streams, so a rank's last words may follow the report of its end.
    let failure = failures.iter().find(|found| !found.message.only_reports_end()).or(failures.first());
    let (error, earlier) = match failure {
        None if context::ends_well(log) => return None,
        None => (complaint_in(log.tail(LAST_LINES))?, None),
        Some(&failure) => {
            let own_line = log.line_around(failure.range.start).start;
            match complaint_in(log.widened(&failure.range, LINES_ABOVE, 0).start..own_line) {
                Some(complaint) if failure.message.only_reports_end() => (complaint, None),
                earlier => (failure.clone(), earlier),
            }
        }
    };
    let below = if error.entry.code.area() == "mpi" { LINES_OF_A_STACK } else { LINES_BELOW };
    let reason = first_of(&[Rank::PassedOn], log.widened(&error.range, 0, below));
    let reason = reason.or(earlier.clone().filter(|found| found.message.rank == Rank::PassedOn));
    Some(FirstError { error, reason, earlier })
}
