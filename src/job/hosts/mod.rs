//! Host lists in every form that people and schedulers write them. Knows nothing of the network.

mod allocation;
mod line;
mod names;
mod objections;
mod ranges;
mod read;
#[cfg(test)]
mod tests;
mod writing;

pub use names::{host_key, short_name};
pub use ranges::{expand, fold};
pub use writing::write;

use crate::base::span::Span;
use crate::base::text::{operand, quote};

pub const MAX_HOSTS: usize = 100_000;
/// The largest count that may be written for one host.
pub const MAX_SLOTS: u32 = 1_000_000;

/// What messages call a hostfile that was piped in.
const STDIN: &str = "stdin";

/// One distinct host, however many lines name it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// As first written, without user, port or count. It never starts with `-` or holds shell syntax.
    pub name: String,
    pub user: Option<String>,
    /// The ssh port of Open MPI's `port=`.
    pub port: Option<u16>,
    /// None where the host is named once with no count, which launchers read differently.
    pub slots: Option<u32>,
    pub max_slots: Option<u32>,
    /// The first line that names it, counted from 1.
    pub line: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduler {
    Slurm,
    Pbs,
    Lsf,
    Sge,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// `text` keeps its line ends; `marked` says that the file began with a byte-order mark.
    File {
        path: String,
        text: String,
        marked: bool,
    },
    Argument,
    Allocation(Scheduler),
    ThisMachine,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostList {
    pub source: Source,
    /// Empty only where `unreadable` is not.
    pub hosts: Vec<Host>,
    /// What even a generous reading cannot make sense of; the label of each says why.
    pub unreadable: Vec<Span>,
}

/// The grammar with which a launcher reads its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    OpenMpi,
    /// MPICH before 4.3.
    Hydra,
    /// MPICH from 4.3, where a comment must have a line to itself.
    Hydra43,
    /// Intel MPI before 2019.
    Intel2018,
    Intel,
}

/// A place where a launcher would not read what we read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objection {
    pub span: Span,
    /// The launch fails; otherwise it goes ahead with other hosts or counts than were meant.
    pub fatal: bool,
}

impl Host {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), user: None, port: None, slots: None, max_slots: None, line: None }
    }
}

impl HostList {
    pub fn this_machine(name: &str) -> Self {
        Self { source: Source::ThisMachine, hosts: vec![Host::named(name)], unreadable: Vec::new() }
    }

    /// The hostfile's path, if the list came from one that can be named again.
    pub fn path(&self) -> Option<&str> {
        match &self.source {
            Source::File { path, .. } if path != STDIN => Some(path),
            _ => None,
        }
    }

    /// `command`, followed by the shell words that give it these hosts again.
    pub fn given_to(&self, command: &str) -> String {
        match (self.path(), &self.source) {
            (Some(path), _) => format!("{command} {}", quote(&operand(path))),
            (None, Source::File { .. } | Source::Argument) => {
                format!("{command} -H {}", quote(&fold(self.hosts.iter().map(|host| &host.name))))
            }
            (None, Source::Allocation(_) | Source::ThisMachine) => command.to_owned(),
        }
    }
}
