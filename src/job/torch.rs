//! A distributed PyTorch job. Each option of `torchrun` has a variable, so the rest of its line is among the settings.

pub const NODES: &str = "PET_NNODES";
pub const WORKERS: &str = "PET_NPROC_PER_NODE";
pub const NODE_RANK: &str = "PET_NODE_RANK";
pub const BACKEND: &str = "PET_RDZV_BACKEND";
pub const ENDPOINT: &str = "PET_RDZV_ENDPOINT";
pub const CONFIGURATION: &str = "PET_RDZV_CONF";
pub const MASTER_ADDRESS: &str = "PET_MASTER_ADDR";
pub const MASTER_PORT: &str = "PET_MASTER_PORT";
pub const LOCAL_ADDRESS: &str = "PET_LOCAL_ADDR";
pub const STANDALONE: &str = "PET_STANDALONE";
/// In a value, this stands for what is known only when the job runs.
pub const OPEN: char = '?';

/// What starts the workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TorchLauncher {
    Torchrun,
    Deepspeed,
    Accelerate,
    /// The starter's own tasks are the workers, and meet at `MASTER_ADDR`.
    None,
}

/// What carries the workers' messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Gloo,
    Nccl,
}

impl TorchLauncher {
    pub fn name(self) -> &'static str {
        match self {
            Self::Torchrun => "torchrun",
            Self::Deepspeed => "deepspeed",
            Self::Accelerate => "accelerate",
            Self::None => "PyTorch",
        }
    }

    pub fn is_modelled(self) -> bool {
        matches!(self, Self::Torchrun | Self::None)
    }
}

impl Backend {
    pub fn title(self) -> &'static str {
        if self == Self::Gloo { "Gloo" } else { "NCCL" }
    }
}
