//! Where a launcher has a program and its libraries sought: `mpi` says it, and the agent follows it.

use serde::{Deserialize, Serialize};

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
