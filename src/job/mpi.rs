//! Which MPI the job uses. `launch` knows what each one does.

/// The launchers whose behaviour we model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Flavor {
    #[value(name = "openmpi-4")]
    OpenMpi4,
    #[value(name = "openmpi-5")]
    OpenMpi5,
    #[value(alias = "mpich-3")]
    MpichCh3,
    #[value(alias = "mpich-4")]
    MpichUcx,
    MpichOfi,
    /// Intel MPI before 2019.
    #[value(name = "intel-2018")]
    Intel2018,
    Intel,
}

/// The MPI in use.
#[derive(Clone, Debug)]
pub struct Installation {
    /// Such as `Open MPI 4.1.6`.
    pub title: String,
    /// None for a version that we do not model.
    pub flavor: Option<Flavor>,
    /// None if `--mpi` named an MPI that is not installed here.
    pub launcher: Option<LauncherFile>,
}

#[derive(Clone, Debug)]
pub struct LauncherFile {
    /// As found on `PATH`, or as typed.
    pub path: String,
    /// The directory that it really lives in, with its daemon.
    pub directory: String,
    pub version: Option<Version>,
    /// Others of its installation, which the ranks need.
    pub files: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    Mpich,
    Intel,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub family: Family,
    pub number: String,
}

/// The major, minor and patch numbers.
pub type Release = [u32; 3];
