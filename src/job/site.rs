//! What a site and the user choose to have checked, and to live with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::job::declared::Selector;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The job will fail or hang.
    Error,
    /// The job will run, but slowly, wrongly or by luck.
    Warning,
    /// Worth knowing; harmless to this job.
    Note,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// The choice made with `--only` and `--skip`.
#[derive(Clone, Debug, Default)]
pub struct Areas {
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

impl Areas {
    pub fn includes(&self, area: &str) -> bool {
        let names = |list: &[String]| list.iter().any(|name| name == area);
        (self.only.is_empty() || names(&self.only)) && !names(&self.skip)
    }
}

#[derive(Clone, Debug)]
pub struct Accepted {
    pub code: String,
    /// None for every host.
    pub hosts: Option<Selector>,
    pub reason: String,
}

/// How much of the site the host list is, and so what it means that a check applies to none of its hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// A job's hosts, or this machine.
    #[default]
    Part,
    /// Hosts that were typed with no program.
    Unsure,
    /// The hosts of a watch.
    Whole,
}
