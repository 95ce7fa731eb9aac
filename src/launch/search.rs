//! Where a launcher has a program and its libraries sought. The plan says it, and the agent follows it.

use serde::{Deserialize, Serialize};

use crate::job::Settings;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Search {
    pub path: SearchPath,
    pub library_path: SearchPath,
    /// A bare name is also sought in the working directory.
    pub in_working_directory: bool,
    /// The launching shell's `LD_LIBRARY_PATH`, where the launcher does not forward it.
    pub unforwarded: Option<String>,
}

/// A variable such as `PATH`, as a launcher would leave it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SearchPath {
    pub prepended: Option<String>,
    /// Replaces the login's own value.
    pub forwarded: Option<String>,
}

impl Search {
    /// That of a process which has the launching shell's environment.
    pub fn inherited(settings: &Settings) -> Self {
        let forwarded = |name| SearchPath { prepended: None, forwarded: settings.get(name).map(str::to_owned) };
        Self { path: forwarded("PATH"), library_path: forwarded("LD_LIBRARY_PATH"), ..Self::default() }
    }
}
