//! Which launcher starts the job. Everything else that depends on the launcher is derived from this one value.

use super::torch::TorchLauncher;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum LaunchedBy {
    /// Only a program was given, or nothing, or a line that its launcher cannot read.
    #[default]
    Unstated,
    /// An MPI's own launcher. `Job::mpi` says whose it is.
    Mpirun,
    /// It holds what starts PyTorch's workers, if the job is PyTorch's.
    Srun(Option<TorchLauncher>),
    /// The same line is typed on every host, or handed to them by a tool such as pdsh.
    EachHost(TorchLauncher),
    /// We have no model of this launcher, so its options are not read.
    Unknown(String),
}

impl LaunchedBy {
    /// Whether the launcher's options were read.
    pub fn has_line(&self) -> bool {
        !matches!(self, Self::Unstated | Self::Unknown(_))
    }

    pub fn torch_launcher(&self) -> Option<TorchLauncher> {
        match *self {
            Self::Srun(torch) => torch,
            Self::EachHost(torch) => Some(torch),
            Self::Unstated | Self::Mpirun | Self::Unknown(_) => None,
        }
    }

    /// The name of a launcher on the line whose way of starting a job we have no model of.
    pub fn unknown_name(&self) -> Option<&str> {
        if let Self::Unknown(name) = self {
            return Some(name);
        }
        self.torch_launcher().filter(|torch| !torch.is_modelled()).map(TorchLauncher::name)
    }
}
