//! What each launcher does: how it logs in, calls home, picks addresses, and is told otherwise. No I/O.

pub mod forecast;
mod hydra;
pub mod installation;
mod intel;
mod launcher;
pub mod line;
mod mpich;
mod netmod;
mod netmod_choices;
mod openmpi;
mod openmpi_pairing;
mod openmpi_parameters;
pub mod search;
pub mod slots;

mod version;
pub mod wiring;

pub use self::launcher::{
    Failure, Home, Launcher, Layer, Needs, NetworkChoice, Pin, Preamble, Remedy, Temporary, Transport,
};
pub use self::netmod::FABRIC_PROVIDERS;
pub use self::openmpi_parameters::{COMPONENT_LISTS, LAUNCHER_LISTS, reads};
pub use self::version::release;
use crate::facts::{Machine, ReachedHost};
use crate::job::hosts::Dialect;
use crate::job::{Family, Flavor, Job, LauncherFile, SchedulerSupport, Settings, StarterKind, Version};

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
        let is_srun = self.placement.starter == Some(StarterKind::Srun);
        self.allocation.as_ref().is_some_and(|it| is_srun || it.support == SchedulerSupport::Full)
            && !self.model().is_some_and(|model| model.is_held_to_ssh())
    }

    /// Where a host's session directory goes. Under srun it is Slurm's PMIx that makes it.
    pub fn temporary(&self, model: &dyn Launcher, machine: &Machine) -> Option<Temporary> {
        let own = model.temporary(machine)?;
        Some(match self.placement.starter {
            Some(StarterKind::Srun) => {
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
    crate::job::hosts::short_name(name).eq_ignore_ascii_case(crate::job::hosts::short_name(&launch.hostname))
}

pub fn resolves_to_launch_host(name: &str, launch: ReachedHost) -> bool {
    launch.node.address_of(name).is_some_and(|address| launch.machine.interface_with(address).is_some())
}
