//! A layout that was written, for a person.

use super::arrange::{LayoutRequest, Placed, PlacedHost};
use crate::base::cpus;
use crate::base::text::{count, printable, shorten};
use crate::report::table;

const MAX_HOSTS_SHOWN: usize = 16;

pub fn account(placed: &Placed, request: &LayoutRequest) -> String {
    let mut out = String::new();
    if !placed.hosts.is_empty() {
        let row = |host: &PlacedHost| {
            vec![
                printable(&host.name),
                host.ranks.len().to_string(),
                shorten(&cpus::fold(host.ranks.iter().copied()), 60),
            ]
        };
        let more = placed.hosts.len().saturating_sub(MAX_HOSTS_SHOWN);
        let rows =
            placed.hosts.iter().take(MAX_HOSTS_SHOWN).map(row).chain((more > 0).then(|| vec![format!("{more} more")]));
        out += &(table::columns(&["host", "count", "ranks"], rows, None).trim_end().to_owned() + "\n");
    }
    out.extend(placed.findings.iter().map(|finding| table::finding(finding, None)));
    if placed.command.is_some() {
        let each = request
            .threads
            .map(|it| format!("; each rank has {} of its own", count(it as usize, "core")))
            .unwrap_or_default();
        let verified = if placed.verified { "; a probe landed as shown" } else { "" };
        out += &format!("wrote {}{each}{verified}\n", printable(&request.output.to_string_lossy()));
    }
    out
}
