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

/// A host's speeds, in MB/s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub nominal: Option<f64>,
    /// Of all its active ports together.
    pub fabric: Option<f64>,
    /// With its fastest partner.
    pub measured: Option<f64>,
}
