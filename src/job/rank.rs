//! What stands between the launcher and the program of a rank.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub type Environment = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Rank {
    /// The commands and scripts that lead to the program, the outermost first. Each host needs them too.
    pub wrappers: Vec<String>,
    pub is_python: bool,
    pub container: Option<ContainerUse>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ContainerUse {
    /// Apptainer or Singularity, whose runtime is the last of the wrappers.
    Image {
        image: String,
        /// The option, if one is on the line, that keeps the launcher's variables out.
        cleaning_option: Option<String>,
    },
    /// A runtime, an option or an address whose containers are not looked into.
    Unentered(String),
}

/// What the survey needs, and no snapshot may hold, since any word of it may be a secret.
#[derive(Clone, Debug, Default)]
pub struct Unstored {
    /// The only messages are our own, over RDMA.
    pub measures_rdma: bool,
    /// It holds its resources already, or on some hosts may.
    /// So no step like its own is started, and no port of its own opened.
    pub is_running: bool,
    /// The job starts as soon as the check ends, so it is its own test step.
    pub starts_next: bool,
    /// The launcher's.
    pub environment: Environment,
    /// Those of the launch line, for a starter that can be given them in a dry run.
    pub starter_options: Vec<String>,
    pub command: RankCommand,
    pub line: super::TypedLine,
    /// The script has `clustercheck run --` in front of the launcher.
    pub is_guarded: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RankCommand {
    /// From the program on; or from a container's runtime on.
    pub words: Vec<String>,
    /// What the wrappers set, or with no value unset.
    pub variables: BTreeMap<String, Option<super::Word>>,
    /// Where a wrapper goes first.
    pub directory: Option<String>,
}
