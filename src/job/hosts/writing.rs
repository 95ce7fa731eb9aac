//! Hostfiles that a launcher reads as meant.

use std::fmt::Write;

use super::{Dialect, Host};

/// A clean hostfile for these hosts and their slots.
///
/// Only Open MPI's grammar has a place for `port` and `max_slots`. Hydra has none for an IPv6 address,
/// which is written so that at least we read it back.
pub fn write(hosts: &[Host], dialect: Dialect) -> String {
    let line = if dialect == Dialect::OpenMpi { open_mpi_line } else { hydra_line };
    hosts.iter().map(|host| line(host) + "\n").collect()
}

fn open_mpi_line(host: &Host) -> String {
    let mut line = match &host.user {
        Some(user) => format!("{user}@{}", host.name),
        None => host.name.clone(),
    };
    // Repeats can add up past the maximum, which Open MPI would reject.
    let max_slots = host.max_slots.map(|most| most.max(host.slots.unwrap_or(0)));
    for (key, value) in [("slots", host.slots), ("max_slots", max_slots), ("port", host.port.map(u32::from))] {
        if let Some(value) = value {
            let _ = write!(line, " {key}={value}");
        }
    }
    line
}

fn hydra_line(host: &Host) -> String {
    let mut line = match host.slots {
        Some(slots) if host.name.contains(':') => format!("[{}]:{slots}", host.name),
        Some(slots) => format!("{}:{slots}", host.name),
        None => host.name.clone(),
    };
    if let Some(user) = &host.user {
        let _ = write!(line, " user={user}");
    }
    line
}
