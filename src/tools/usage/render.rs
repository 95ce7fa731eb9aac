//! A job's use of its cores, for a person.

use super::{HostUsage, Usage};
use crate::base::text::{count, printable, shorten};
use crate::job::hosts::fold;
use crate::report::table;
use crate::report::terminal::{BOLD, DIM};

/// Beyond this, hosts within the same ten points share a row.
const MAX_SINGLE_ROWS: usize = 16;
const BAR_WIDTH: f64 = 20.0;

pub fn terminal(usage: &Usage, width: Option<usize>) -> String {
    let band =
        |host: &HostUsage| host.cores_used.map(|used| (used * 10.0 / f64::from(host.cores_requested.max(1))) as u32);
    let mut hosts: Vec<&HostUsage> = usage.hosts.iter().collect();
    let is_long = hosts.len() > MAX_SINGLE_ROWS;
    if is_long {
        hosts.sort_by_key(|host| band(host));
    }
    let rows = hosts.chunk_by(|one, next| is_long && band(one) == band(next)).map(row);
    let findings: String = usage.findings.iter().map(|finding| table::finding(finding, width) + "\n").collect();
    let caveat = "A rank that spins while it waits in MPI counts as busy: this is CPU time, not progress.";
    format!(
        "{}\n\n{findings}{BOLD}{:.1} of {} in use, {:.0}%{BOLD:#}, over {:.0} s\n{DIM}{}{DIM:#}\n",
        table::columns(&["host", "ranks", "cores used", "requested", "use", ""], rows, width).trim_end(),
        usage.cores_used,
        count(usage.cores_requested as usize, "core"),
        usage.share * 100.0,
        usage.seconds,
        table::wrap(caveat, "", "", width).trim_end(),
    )
}

fn row(hosts: &[&HostUsage]) -> Vec<String> {
    let names = printable(&shorten(&fold(hosts.iter().map(|host| &host.name)), 60));
    let requested: u64 = hosts.iter().map(|host| u64::from(host.cores_requested)).sum();
    let Some(used) = hosts.iter().map(|host| host.cores_used).sum::<Option<f64>>() else {
        return vec![names, "?".into(), "?".into(), requested.to_string(), "?".into(), String::new()];
    };
    let (ranks, share) = (hosts.iter().map(|host| host.ranks.len()).sum::<usize>(), used / requested.max(1) as f64);
    let bar = "█".repeat((share.min(1.0) * BAR_WIDTH).round() as usize);
    vec![names, ranks.to_string(), format!("{used:.1}"), requested.to_string(), format!("{:.0}%", share * 100.0), bar]
}
