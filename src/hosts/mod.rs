//! Host lists in every form that people and schedulers write them. Knows nothing of the network.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::finding::Span;

/// One distinct host, however many lines name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheduler {
    Slurm,
    Pbs,
    Lsf,
    Sge,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostList {
    pub source: Source,
    pub hosts: Vec<Host>,
    /// What even a generous reading cannot make sense of; the label of each says why.
    pub unreadable: Vec<Span>,
}

/// The grammar with which a launcher reads its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    OpenMpi,
    Hydra,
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

impl HostList {
    /// Reads a hostfile, or stdin for `-`.
    pub fn read(_path: &Path) -> Result<Self> {
        todo!()
    }

    /// The value of `-H`.
    pub fn from_argument(_list: &str) -> Result<Self> {
        todo!()
    }

    /// The scheduler's allocation, if this environment is inside one.
    pub fn from_allocation(_environment: &BTreeMap<String, String>) -> Result<Option<Self>> {
        todo!()
    }

    pub fn this_machine(_name: &str) -> Self {
        todo!()
    }

    /// Where the file first names this host, with an empty label.
    pub fn span_of(&self, _host: &Host) -> Option<Span> {
        todo!()
    }

    pub fn objections(&self, _dialect: Dialect) -> Vec<Objection> {
        todo!()
    }

    /// The dialect that the file's own counts are written in, if it shows one.
    pub fn dialect(&self) -> Option<Dialect> {
        todo!()
    }
}

/// A clean hostfile for these hosts and their slots.
pub fn write(_hosts: &[Host], _dialect: Dialect) -> String {
    todo!()
}

/// `node[01-03],login` as four names.
pub fn expand(_pattern: &str) -> Result<Vec<String>> {
    todo!()
}

/// The reverse of `expand`.
pub fn fold(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect::<Vec<_>>().join(",")
}
