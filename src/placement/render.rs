//! A layout that was written, for a person.

use super::arrange::{Placed, PlacedHost, Wish};

use crate::cpus;
use crate::report::table;
use crate::text::{count, printable, shorten};

const MOST_HOSTS_SHOWN: usize = 16;

pub fn account(placed: &Placed, wish: &Wish) -> String {
    let mut out = String::new();
    if !placed.hosts.is_empty() {
        let row = |host: &PlacedHost| {
            vec![
                printable(&host.name),
                host.ranks.len().to_string(),
                shorten(&cpus::fold(host.ranks.iter().copied()), 60),
            ]
        };
        let more = placed.hosts.len().saturating_sub(MOST_HOSTS_SHOWN);
        let rows =
            placed.hosts.iter().take(MOST_HOSTS_SHOWN).map(row).chain((more > 0).then(|| vec![format!("{more} more")]));
        out += &(table::columns(&["host", "count", "ranks"], rows, None).trim_end().to_owned() + "\n");
    }
    out.extend(placed.findings.iter().map(|finding| table::finding(finding, None)));
    if placed.command.is_some() {
        let each = wish
            .threads
            .map(|it| format!("; each rank has {} of its own", count(it as usize, "core")))
            .unwrap_or_default();
        let verified = if placed.verified { "; a probe landed as shown" } else { "" };
        out += &format!("wrote {}{each}{verified}\n", printable(&wish.output.to_string_lossy()));
    }
    out
}
