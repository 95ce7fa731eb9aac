//! What a site's configuration and earlier runs bring to the judgement.

use serde::{Deserialize, Serialize};

use crate::declared::Selector;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    pub code: String,
    /// None for every host.
    pub hosts: Option<Selector>,
    pub reason: String,
}

/// How much of the site the host list is, and so what it means that a check applies to none of its hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// A job's hosts, or this machine.
    #[default]
    Part,
    /// Hosts that were typed with no program.
    Unsure,
    /// The hosts of a watch.
    Whole,
}

/// A host's speeds, in MB/s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub nominal: Option<f64>,
    /// Of all its active ports together.
    pub fabric: Option<f64>,
    /// With its fastest partner.
    pub measured: Option<f64>,
}
