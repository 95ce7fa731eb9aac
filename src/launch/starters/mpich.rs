//! Hydra, the launcher of MPICH and MVAPICH.

use super::hydra::LoginVariables;
use super::{Starter, hydra};
use crate::facts::{ReachedHost, Snapshot};
use crate::job::variables::PORT_VARIABLES;
use crate::job::{Assignment, Flavor};
use crate::launch::forecast::Forecast;
use crate::launch::releases::Quirk;
use crate::launch::{Daemon, Flaw, Home, Logins, PlacementRules, Remedy, Setup, Startup};

const IFACE: &str = "HYDRA_IFACE";
const LOGIN: LoginVariables = LoginVariables {
    launcher: &["HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP"],
    program: &["HYDRA_LAUNCHER_EXEC", "HYDRA_BOOTSTRAP_EXEC"],
    arguments: &["HYDRA_LAUNCHER_EXTRA_ARGS"],
};

pub struct MpichHydra<'a> {
    setup: Setup<'a>,
    flavor: Flavor,
}

impl<'a> MpichHydra<'a> {
    pub fn new(setup: Setup<'a>, flavor: Flavor) -> Self {
        Self { setup, flavor }
    }
}

impl Starter for MpichHydra<'_> {
    fn startup(&self) -> Startup {
        let Setup { job, settings, .. } = self.setup;
        let daemon = Daemon {
            program: job.launcher().map(|it| format!("{}/hydra_pmi_proxy", it.directory)),
            ports: settings.port_range(&PORT_VARIABLES),
            ..Daemon::default()
        };
        let checked_cpus = self.setup.has(Quirk::RefusesAbsentCpu).then(|| job.placement.highest_cpus_by_rank.clone());
        Startup {
            logins: Logins {
                open_files: 3,
                may_fork: self.flavor == Flavor::MpichCh3,
                ..hydra::logins(self.setup, &LOGIN)
            },
            daemon: Some(daemon),
            placement: PlacementRules { checked_cpus: checked_cpus.unwrap_or_default(), ..PlacementRules::default() },
            divides_by_counts: job.placement.ranks_per_host.is_none(),
            needs_working_directory: true,
            ..hydra::startup(self.setup)
        }
    }

    fn is_local(&self, name: &str, launch: ReachedHost) -> bool {
        !self.setup.has(Quirk::ComparesHostnamesAsText) && crate::launch::resolves_to_launch_host(name, launch)
    }

    fn home(&self, parent: ReachedHost) -> Option<Home> {
        Some(match self.setup.settings.get(IFACE) {
            Some(interface) => Home::Addresses(Vec::from_iter(parent.machine.address_on(interface))),
            // The launch host's name is its first entry in the host list, if it has one.
            None => Home::Name(self.setup.settings.get("HYDRA_LOCALHOST").unwrap_or(parent.name()).to_owned()),
        })
    }

    fn flaws(&self, _: &Snapshot) -> Vec<Flaw> {
        Vec::from_iter(hydra::unreadable_ports(self.setup.settings, &PORT_VARIABLES, 0))
    }

    fn cure(&self, remedy: &Remedy) -> Vec<Assignment> {
        match remedy {
            Remedy::Network(choice) => vec![Assignment::set(IFACE, &choice.launch_interface)],
            Remedy::Ports { range: Some(range), .. } => vec![Assignment::ports(PORT_VARIABLES[0], *range)],
            _ => Vec::new(),
        }
    }

    fn exports(&self, variable: &str) -> bool {
        hydra::exports(self.setup.settings, variable)
    }

    fn interface_variable(&self) -> Option<&'static str> {
        Some(IFACE)
    }

    fn distribute(&self, forecast: &Forecast) -> (Vec<u64>, bool) {
        hydra::distribute(self.setup.job, forecast)
    }

    fn flaws_on(&self, host: ReachedHost) -> Vec<Flaw> {
        hydra::interface_flaws(self.setup.settings, IFACE, host)
    }

    fn options_for(&self, assignment: &Assignment) -> Option<Vec<String>> {
        hydra::options_for(assignment)
    }
}
