//! What a rank would find in its Python environment, and inside its container.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::job::torch::Backend;

/// As one host's interpreter tells it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Python {
    /// The environment's directory.
    pub prefix: String,
    pub version: String,
    /// The packages that the script imports and that were found, with their versions if they state one.
    pub packages: BTreeMap<String, Option<String>>,
    /// What it imports as it starts, and was not found.
    pub missing: Vec<String>,
    /// Code with unknown effects, such as a change of `sys.path`, comes before those imports, so they may still work.
    pub edits_path: bool,
    pub syntax_error: Option<String>,
    /// Why mpi4py cannot load its MPI.
    pub mpi_error: Option<String>,
    /// The script imports mpi4py as it starts, and not only under some condition.
    pub needs_mpi: bool,
    /// Asked only for a job of PyTorch's.
    pub torch: Option<Torch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Torch {
    /// What `socket.getfqdn()` gives, under which torchrun makes its host known.
    pub full_name: String,
    /// The one that the script plainly asks for.
    pub named_backend: Option<Backend>,
    /// This build of PyTorch is for GPUs.
    pub has_nccl: bool,
    /// None where there is no GPU, or no library to ask.
    pub nccl: Option<Nccl>,
}

/// As the library itself tells it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nccl {
    pub version: String,
    /// The value that `NCCL_SOCKET_IFNAME` had.
    pub asked_with: Option<String>,
    /// The one that it starts up on.
    pub interface: Option<String>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Container {
    Entered(Inside),
    /// With what the runtime said.
    Refused(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inside {
    /// What the command, or a script that it leads to, needs and the container lacks.
    pub missing_program: Option<String>,
    /// Why the program was not found behind a script.
    pub unread: Option<String>,
    /// The launcher's variables reach it.
    pub keeps_environment: bool,
    /// It has the host's own temporary directory.
    pub shares_temporary: bool,
    /// The settings of MPI that are not as outside.
    pub settings: BTreeMap<String, String>,
}
