//! Intel MPI's launchers: before 2019 an old Hydra, and since then one of its own.

use super::hydra::LoginVariables;
use super::{Starter, hydra};
use crate::facts::{LAUNCH, Lookup, NodeId, ReachedHost, Snapshot};
use crate::job::hosts::{Source, host_key};
use crate::job::variables::PORT_VARIABLES;
use crate::job::{Assignment, Flavor, HostsGiven};
use crate::launch::forecast::{Forecast, RankHost};
use crate::launch::{Daemon, Flaw, Home, Logins, PlacementRules, Remedy, Setup, Startup};

const IFACE: &str = "I_MPI_HYDRA_IFACE";
const BRANCHES: &str = "I_MPI_HYDRA_BRANCH_COUNT";
const PORTS: &str = "I_MPI_PORT_RANGE";
const LOGIN: LoginVariables = LoginVariables {
    launcher: &["I_MPI_HYDRA_BOOTSTRAP"],
    program: &["I_MPI_HYDRA_BOOTSTRAP_EXEC"],
    arguments: &["I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"],
};

pub struct IntelHydra<'a> {
    setup: Setup<'a>,
    is_old: bool,
}

impl<'a> IntelHydra<'a> {
    pub fn new(setup: Setup<'a>, flavor: Flavor) -> Self {
        Self { setup, is_old: flavor == Flavor::Intel2018 }
    }

    /// The launcher's own, in order of precedence.
    fn port_variables(&self) -> Vec<&'static str> {
        match self.is_old {
            true => [&PORT_VARIABLES[..], &[PORTS]].concat(),
            false => vec![PORTS, "MPIEXEC_PORT_RANGE"],
        }
    }

    fn ignores_counts(&self) -> bool {
        let given = self.setup.job.placement.hosts_given;
        given == HostsGiven::Hostfile || (self.is_old && given == HostsGiven::List)
    }

    fn ignores_ranks_per_host(&self) -> bool {
        let Setup { job, settings, .. } = self.setup;
        let follows_scheduler = self.is_old
            && matches!(job.hosts.source, Source::Allocation(_))
            && settings.get("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT").is_none();
        job.has_launch_line() && (job.placement.hosts_given == HostsGiven::Machinefile || follows_scheduler)
    }
}

/// Once its hostname resolves, the new launcher also answers to the first name of each of its addresses.
fn is_own_canonical_name(name: &str, launch: ReachedHost) -> bool {
    let Some(Lookup::Found { addresses, canonical }) = launch.node.lookup(name) else { return false };
    host_key(canonical) == host_key(name)
        && addresses.iter().any(|&address| !address.is_loopback() && launch.machine.owns(address))
        && launch.node.address_of(&launch.machine.hostname).is_some()
}

/// Cuts `hosts` into at most `width` runs, the longer ones first. Each run's first host starts the rest of it.
fn branch(parent: NodeId, mut hosts: &[NodeId], width: usize, tree: &mut Vec<(NodeId, NodeId)>) {
    for runs_left in (1..=width.min(hosts.len())).rev() {
        let (run, rest) = hosts.split_at(hosts.len().div_ceil(runs_left));
        tree.extend((parent != LAUNCH && run[0] != LAUNCH).then_some((parent, run[0])));
        branch(run[0], &run[1..], width, tree);
        hosts = rest;
    }
}

impl Starter for IntelHydra<'_> {
    fn startup(&self) -> Startup {
        let beside_launcher = |name| Some(format!("{}/{name}", self.setup.job.launcher()?.directory));
        let daemon = Daemon {
            program: beside_launcher(if self.is_old { "pmi_proxy" } else { "hydra_bstrap_proxy" }),
            helpers: Vec::from_iter(beside_launcher("hydra_pmi_proxy").filter(|_| !self.is_old)),
            ports: self.setup.settings.port_range(&self.port_variables()),
            ..Daemon::default()
        };
        Startup {
            logins: Logins { resolve_own_hostname: self.is_old, ..hydra::logins(self.setup, &LOGIN) },
            daemon: Some(daemon),
            placement: PlacementRules {
                ignores_counts: self.ignores_counts(),
                ignores_ranks_per_host: self.ignores_ranks_per_host(),
                ..PlacementRules::default()
            },
            login_symptom: match self.is_old {
                true => "mpirun hangs, and says nothing",
                false => "mpirun stops with \"Unable to run bstrap_proxy\"",
            },
            ..hydra::startup(self.setup)
        }
    }

    fn is_local(&self, name: &str, launch: ReachedHost) -> bool {
        if self.is_old {
            crate::launch::resolves_to_launch_host(name, launch)
        } else {
            crate::launch::has_same_short_name(name, launch.machine) || is_own_canonical_name(name, launch)
        }
    }

    fn spawn_tree(&self, listed: &[NodeId]) -> Vec<(NodeId, NodeId)> {
        let default = match (self.is_old, listed.len()) {
            (true, ..128) => 0,
            (true, _) => 32,
            (false, _) => 16,
        };
        let width = self.setup.settings.get(BRANCHES).and_then(|count| count.parse::<i64>().ok()).unwrap_or(default);
        let mut tree = Vec::new();
        if let Ok(width @ 2..) = usize::try_from(width) {
            branch(LAUNCH, listed, width, &mut tree);
        }
        tree
    }

    fn home(&self, parent: ReachedHost) -> Option<Home> {
        let hostname = &parent.machine.hostname;
        Some(if let Some(interface) = self.setup.settings.get(IFACE) {
            Home::Addresses(Vec::from_iter(parent.machine.address_on(interface)))
        } else if let Some(name) = self.setup.settings.get("HYDRA_LOCALHOST").filter(|_| parent.id == LAUNCH) {
            Home::Name(name.to_owned())
        } else if self.is_old {
            match parent.node.lookup(hostname) {
                Some(Lookup::Found { canonical, .. }) => Home::Name(canonical.clone()),
                Some(Lookup::NotFound) => Home::UnresolvableName(hostname.clone()),
                Some(Lookup::Unanswered) | None => Home::Name(hostname.clone()),
            }
        } else if parent.id != LAUNCH || self.is_local(parent.name(), parent) {
            Home::Name(parent.name().to_owned())
        } else {
            Home::Name(hostname.clone())
        })
    }

    fn slots(&self, host: &RankHost) -> Option<u32> {
        Some(match self.setup.job.placement.hosts_given {
            HostsGiven::Machinefile => host.written.unwrap_or(1),
            _ => host.written.filter(|_| !self.ignores_counts()).unwrap_or(host.topology.usable_cores()),
        })
    }

    fn flaws(&self, _: &Snapshot) -> Vec<Flaw> {
        Vec::from_iter(hydra::unreadable_ports(self.setup.settings, &self.port_variables(), (!self.is_old).into()))
    }

    fn cure(&self, remedy: &Remedy) -> Vec<Assignment> {
        match remedy {
            Remedy::Network(choice) => vec![Assignment::set(IFACE, &choice.launch_interface)],
            Remedy::Ports { range: Some(range), .. } => vec![Assignment::ports(PORTS, *range)],
            Remedy::FlatTree => vec![Assignment::set(BRANCHES, 0)],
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::Job;
    use crate::launch::Launch;

    #[test]
    fn forty_hosts_make_eight_runs_of_three_and_eight_of_two() {
        let tree = |flavor| Launch::of(&Job::example(flavor, 40)).starter.spawn_tree(&Vec::from_iter(0..40));
        let seen = tree(Flavor::Intel);
        assert_eq!(
            (seen.len(), &seen[..2], seen[13], seen[14], seen[21]),
            (22, &[(3, 4), (3, 5)][..], (21, 23), (24, 25), (38, 39))
        );
        assert_eq!(tree(Flavor::Intel2018), []);
    }
}
