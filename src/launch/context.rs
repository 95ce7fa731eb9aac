//! Where a rank's program and libraries are looked for.

use std::path::Path;

use crate::job::{Family, Flavor, Job};
use crate::launch::System;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    Host,
    /// MPI is loaded by a module of the interpreter's environment.
    Python,
    /// What it holds is not looked into.
    Container,
}

impl Context {
    pub fn of(job: &Job) -> Self {
        match job.program.as_deref().and_then(|program| program.rsplit('/').next()) {
            Some("singularity" | "apptainer" | "docker" | "podman" | "shifter" | "ch-run" | "enroot") => {
                Self::Container
            }
            Some(name) if name.starts_with("python") => Self::Python,
            _ => Self::Host,
        }
    }

    /// The library through which the program loads MPI, if it does not load it itself. The user's script is not run.
    pub fn extension(self, job: &Job, system: &dyn System) -> Option<String> {
        let python = system.which(job.program.as_ref().filter(|_| self == Self::Python)?, None)?;
        let script = "import sys; sys.path.pop(0); import importlib.util as u; print(u.find_spec('mpi4py').submodule_search_locations[0])";
        let package = system.ask(&python, &["-c", script]);
        let folder = package.lines().next()?;
        // A wheel holds one extension for each ABI, and picks at run time.
        let abi = if job.flavor().map(Flavor::family) == Some(Family::OpenMpi) { "MPI.openmpi." } else { "MPI.mpich." };
        let extensions =
            system.list(Path::new(folder)).into_iter().filter(|it| it.starts_with("MPI.") && it.ends_with(".so"));
        Some(format!("{folder}/{}", extensions.max_by_key(|name| name.starts_with(abi))?))
    }
}
