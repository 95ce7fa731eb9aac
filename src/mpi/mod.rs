//! What each launcher does: how it logs in, calls home, picks addresses, and is told otherwise. No I/O.

pub mod command;
mod hydra;
mod intel;
pub mod launch_line;
mod launcher;
mod mpich;
mod netmod;
mod netmod_choices;
mod openmpi;
mod openmpi_pairing;
mod openmpi_parameters;
pub mod option_values;
pub mod refusal;
mod settings;
mod version;
pub mod wiring;

use serde::{Deserialize, Serialize};

pub use self::launcher::{
    Failure, Home, Launcher, Layer, Needs, NetworkChoice, Pin, Preamble, Remedy, Temporary, Transport,
};
pub use self::mpich::NETMOD;
pub use self::netmod::FABRIC_PROVIDERS;
pub use self::openmpi_parameters::{COMPONENT_LISTS, LAUNCHER_LISTS};
pub use self::settings::{Assignment, BuildOptions, Origin, Setting, Settings, admits};
pub use self::version::{Family, Version, release};
use crate::hosts::Dialect;
use crate::snapshot::{Job, Machine, Reached, SchedulerSupport, Starter};

/// The launchers whose behaviour we model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Installation {
    /// Such as `Open MPI 4.1.6`.
    pub title: String,
    /// None for a version that we do not model.
    pub flavor: Option<Flavor>,
    /// None if `--mpi` named an MPI that is not installed here.
    pub launcher: Option<LauncherFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LauncherFile {
    /// As found on `PATH`, or as typed.
    pub path: String,
    /// The directory that it really lives in, with its daemon.
    pub directory: String,
    pub version: Option<Version>,
}

impl Flavor {
    pub const ALL: [Self; 7] =
        [Self::OpenMpi4, Self::OpenMpi5, Self::MpichCh3, Self::MpichUcx, Self::MpichOfi, Self::Intel2018, Self::Intel];

    pub fn title(self) -> &'static str {
        match self {
            Self::OpenMpi4 => "Open MPI 4",
            Self::OpenMpi5 => "Open MPI 5",
            Self::MpichCh3 => "MPICH with ch3",
            Self::MpichUcx => "MPICH with UCX",
            Self::MpichOfi => "MPICH with libfabric",
            Self::Intel2018 => "Intel MPI before 2019",
            Self::Intel => "Intel MPI since 2019",
        }
    }

    pub fn family(self) -> Family {
        match self {
            Self::OpenMpi4 | Self::OpenMpi5 => Family::OpenMpi,
            Self::MpichCh3 | Self::MpichUcx | Self::MpichOfi => Family::Mpich,
            Self::Intel2018 | Self::Intel => Family::Intel,
        }
    }

    pub fn dialect(self, launcher: Option<&LauncherFile>) -> Dialect {
        let series = launcher.and_then(|launcher| launcher.version.as_ref()).map(Version::series);
        match self {
            Self::OpenMpi4 | Self::OpenMpi5 => Dialect::OpenMpi,
            Self::MpichCh3 | Self::MpichUcx | Self::MpichOfi if series >= Some((4, 3)) => Dialect::Hydra43,
            Self::MpichCh3 | Self::MpichUcx | Self::MpichOfi => Dialect::Hydra,
            Self::Intel2018 => Dialect::Intel2018,
            Self::Intel => Dialect::Intel,
        }
    }

    pub fn model(self, release: Option<[u32; 3]>, settings: &Settings) -> Box<dyn Launcher + '_> {
        match self.family() {
            Family::OpenMpi => Box::new(openmpi::OpenMpi::new(self, settings)),
            Family::Mpich => Box::new(mpich::Mpich::new(self, release, settings)),
            Family::Intel => Box::new(intel::Intel::new(self, settings)),
        }
    }
}

impl Job {
    pub fn flavor(&self) -> Option<Flavor> {
        self.mpi.as_ref()?.flavor
    }

    pub fn launcher(&self) -> Option<&LauncherFile> {
        self.mpi.as_ref()?.launcher.as_ref()
    }

    pub fn release(&self) -> Option<[u32; 3]> {
        Some(self.launcher()?.version.as_ref()?.release())
    }

    /// The model of the MPI in use.
    pub fn model(&self) -> Option<Box<dyn Launcher + '_>> {
        self.flavor().map(|flavor| flavor.model(self.release(), &self.settings))
    }

    /// That model, or all of them where the MPI is not known.
    pub fn models(&self) -> Vec<Box<dyn Launcher + '_>> {
        match self.model() {
            Some(model) => vec![model],
            None => Flavor::ALL.iter().map(|flavor| flavor.model(None, &self.settings)).collect(),
        }
    }

    /// None also where the launcher would make no login.
    pub fn preamble(&self) -> Option<Preamble> {
        self.model()?.preamble(self.launcher()?).filter(|_| !self.is_scheduler_launched())
    }

    /// Whether the launcher would have each login run `~/.profile`.
    pub fn runs_profile(&self) -> bool {
        self.preamble().is_some_and(|it| it.runs_profile)
    }

    /// Whether the scheduler, not ssh, would start the daemons.
    pub fn is_scheduler_launched(&self) -> bool {
        let is_srun = self.placement.starter == Some(Starter::Srun);
        self.allocation.as_ref().is_some_and(|it| is_srun || it.support == SchedulerSupport::Full)
            && !self.model().is_some_and(|model| model.is_held_to_ssh())
    }

    /// Where a host's session directory goes. Under srun it is Slurm's PMIx that makes it.
    pub fn temporary(&self, model: &dyn Launcher, machine: &Machine) -> Option<Temporary> {
        let own = model.temporary(machine)?;
        Some(match self.placement.starter {
            Some(Starter::Srun) => {
                Temporary { base: self.settings.get("SLURM_PMIX_TMPDIR").unwrap_or("/tmp").to_owned(), session: None }
            }
            _ => own,
        })
    }
}

/// The names that every launcher takes for the launch host.
pub fn is_plainly_local(name: &str, launch: &Machine) -> bool {
    name.eq_ignore_ascii_case("localhost")
        || name.eq_ignore_ascii_case(&launch.hostname)
        || name.parse().is_ok_and(|address| launch.owns(address))
}

fn has_same_short_name(name: &str, launch: &Machine) -> bool {
    crate::snapshot::short_name(name).eq_ignore_ascii_case(crate::snapshot::short_name(&launch.hostname))
}

pub fn resolves_to_launch_host(name: &str, launch: Reached) -> bool {
    launch.node.address_of(name).is_some_and(|address| launch.machine.interface_with(address).is_some())
}
