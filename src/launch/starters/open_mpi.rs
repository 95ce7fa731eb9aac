//! The launchers of Open MPI 4, with its `orted`, and of 5, with PRRTE's `prted`.

use super::open_mpi_parameters::{FORWARDED, Parameters, VERSION_4, VERSION_5};
use super::{Starter, open_mpi_placement};
use crate::facts::{LAUNCH, Machine, NodeId, ReachedHost, Snapshot};
use crate::job::hosts::short_name;
use crate::job::variables::{is_modelled, steers_lookups};
use crate::job::{Assignment, Flavor, PortRange, admits, program_of};
use crate::launch::forecast::{Forecast, RankHost};
use crate::launch::interface_lists::spelling;
use crate::launch::releases::Quirk;
use crate::launch::search::{Search, SearchPath};
use crate::launch::{
    Copying, Daemon, Flaw, Home, Ipv6, Logins, Preamble, Remedy, Setup, Startup, Temporary, components,
};

/// mpirun binds every port of the daemons' range, so the ranks need the rest.
const PORTS_FOR_DAEMONS: u16 = 4;
const LAUNCH_AGENT: &str = "OMPI_MCA_orte_launch_agent";

pub struct OpenMpi<'a> {
    setup: Setup<'a>,
    is_5: bool,
    names: &'static Parameters,
}

impl<'a> OpenMpi<'a> {
    pub fn new(setup: Setup<'a>, flavor: Flavor) -> Self {
        let is_5 = flavor == Flavor::OpenMpi5;
        Self { setup, is_5, names: if is_5 { &VERSION_5 } else { &VERSION_4 } }
    }

    fn prefix(&self) -> Option<String> {
        let by_default = self.is_5 || self.setup.facts.build.seen().is_some_and(|build| build.prefix_by_default);
        let own = self.setup.job.launcher()?.directory.strip_suffix("/bin").filter(|_| by_default).map(str::to_owned);
        self.setup.settings.prefix.clone().or(own)
    }

    fn forwarded_item(&self, variable: &str) -> Option<&str> {
        let listed = self.setup.settings.get(FORWARDED).unwrap_or_default().split(';');
        listed
            .chain(self.setup.settings.forwarded.iter().map(String::as_str))
            .find(|it| it.split('=').next() == Some(variable))
    }

    fn forwards(&self, variable: &str) -> Option<String> {
        let given = self.forwarded_item(variable)?.split_once('=').map(|(_, value)| value);
        given.or(self.setup.settings.get(variable)).map(str::to_owned)
    }

    fn forwarding(&self, variables: &[&str]) -> Option<Assignment> {
        let settings = self.setup.settings;
        // A list that the user has set may hold values that we do not keep, and version 4 refuses one beside `-x`.
        let listed = Vec::from_iter(settings.get(FORWARDED).into_iter().flat_map(|list| list.split(';')));
        let is_free = listed.iter().all(|it| is_modelled(it) || steers_lookups(it))
            && (self.is_5 || settings.forwarded.is_empty());
        let added = Vec::from_iter(variables.iter().copied().filter(|it| !listed.contains(it)));
        (is_free && !added.is_empty()).then(|| Assignment::set(FORWARDED, [listed, added].concat().join(";")))
    }

    fn merges_short_names(&self) -> bool {
        !self.setup.settings.is_on(self.names.full_names)
    }

    fn ipv6(&self) -> Ipv6 {
        match self.setup.facts.build.seen().map(|build| build.ipv6) {
            Some(false) => Ipv6::No,
            Some(true) if self.is_5 => Ipv6::Yes,
            _ => Ipv6::Unknown,
        }
    }

    fn logins(&self) -> Logins {
        let Setup { job, settings, .. } = self.setup;
        let plm = settings.first(self.names.plm);
        let plain = Logins::plain(job, plm.is_some_and(|(_, it)| ["rsh", "ssh"].contains(&it) || it.starts_with('^')));
        // The agent is a list of alternatives, such as "ssh : rsh".
        let agent = settings.any(self.names.ssh).and_then(|list| shlex::split(list.split(" : ").next()?));
        Logins {
            command: [agent.unwrap_or(plain.command), settings.words(self.names.ssh_arguments)].concat(),
            arguments_variable: self.names.ssh_arguments.first().copied(),
            merges_short_names: self.merges_short_names(),
            cuts_domain: self.merges_short_names() && !self.is_5,
            nodes_keep_user: false,
            have_input: false,
            preamble: self.preamble().filter(|_| plain.are_made),
            replaced_by: plm.filter(|(_, list)| !admits(list, "rsh") && !admits(list, "ssh")).map(|(name, _)| name),
            ..plain
        }
    }

    fn preamble(&self) -> Option<Preamble> {
        self.setup.job.version()?;
        let same_shell = self.names.same_shell;
        let asks_for_shell = self.setup.settings.any(same_shell).is_some() && !self.setup.settings.is_on(same_shell);
        // Any other name with "sh" in it, such as dash or fish, is taken for sh.
        let is_like_sh = |name: &str| name.contains("sh") && !["bash", "zsh", "csh"].iter().any(|it| name.contains(it));
        let shell = self.setup.settings.login_shell.as_deref().and_then(|path| path.rsplit('/').next());
        let (runs_profile, sets_paths) = (!asks_for_shell && shell.is_some_and(is_like_sh), self.prefix().is_some());

        (runs_profile || sets_paths).then_some(Preamble {
            runs_profile,
            sets_paths,
            asks_for_shell,
            reads_unset: sets_paths && !self.setup.has(Quirk::GuardsUnsetVariables),
        })
    }

    fn daemon(&self) -> Daemon {
        let Setup { job, settings, facts, .. } = self.setup;
        let agent = settings.words(&[LAUNCH_AGENT]);
        let named = program_of(&agent).map(String::as_str).filter(|_| !self.is_5);
        let name = named.unwrap_or(if self.is_5 { "prted" } else { "orted" });
        let ports = settings.any(self.names.daemon_ports).and_then(|it| it.split(',').next()?.parse().ok());
        Daemon {
            repeats_parameters: true,
            program: job.launcher().map(|_| match self.prefix() {
                Some(prefix) if !name.contains('/') => format!("{prefix}/bin/{name}"),
                _ => name.to_owned(),
            }),
            helpers: Vec::new(),
            ports: ports.unwrap_or(PortRange::ANY),
            reserved_ports: PORTS_FOR_DAEMONS,
            tries_addresses_in_order: !self.is_5,
            keeps_to_allocation: true,
            may_have_default_prefix: !self.is_5 && !facts.build.was_tried(),
        }
    }

    fn rank_search(&self) -> Search {
        let prefix = self.prefix();
        let within = |folder: &str| prefix.as_ref().map(|prefix| format!("{prefix}/{folder}"));
        let library_path =
            SearchPath { prepended: within("lib"), forwarded: self.forwards("LD_LIBRARY_PATH"), wrapped: None };
        Search {
            // PRRTE leaves the ranks' PATH as it is.
            path: SearchPath {
                prepended: within("bin").filter(|_| !self.is_5),
                forwarded: self.forwards("PATH"),
                wrapped: None,
            },
            unforwarded: self
                .setup
                .settings
                .get("LD_LIBRARY_PATH")
                .filter(|_| library_path.forwarded.is_none())
                .map(str::to_owned),
            library_path,
            in_working_directory: true,
        }
    }
}

impl Starter for OpenMpi<'_> {
    fn startup(&self) -> Startup {
        Startup {
            logins: self.logins(),
            daemon: Some(self.daemon()),
            search: self.rank_search(),
            placement: open_mpi_placement::rules(self.setup.job, self.is_5),
            needs_distinct_hostnames: self.is_5,
            // As seen under 4.0.1, 4.1.6 and 5.0.8.
            copying: if self.is_5 { Copying::Fails } else { Copying::ProgramFailsOnOtherHosts },
            ipv6: self.ipv6(),
            login_symptom: match self.is_5 {
                true => "mpirun stops with \"PRTE has lost communication with a remote daemon\"",
                false => "mpirun stops with \"ORTE was unable to reliably start one or more daemons\"",
            },
            call_symptom: "mpirun hangs, or says that a daemon \"was unable to complete a TCP connection\"",
            ..Startup::plain(self.setup.job)
        }
    }

    fn is_local(&self, name: &str, launch: ReachedHost) -> bool {
        (self.merges_short_names() && crate::launch::has_same_short_name(name, launch.machine))
            || (!self.is_5 && crate::launch::resolves_to_launch_host(name, launch))
    }

    fn spawn_tree(&self, listed: &[NodeId]) -> Vec<(NodeId, NodeId)> {
        if self.setup.settings.is_on(self.names.flat) || self.setup.settings.get("OMPI_MCA_routed") == Some("direct") {
            return Vec::new();
        }
        let radix = self.setup.settings.any(self.names.radix).and_then(|it| it.parse().ok()).unwrap_or(64_usize).max(1);
        let remote: Vec<NodeId> = listed.iter().copied().filter(|&node| node != LAUNCH).collect();
        let (mut parents, mut rest) = remote.split_at(radix.min(remote.len()));
        let mut tree = Vec::new();
        while !rest.is_empty() {
            let (level, below) = rest.split_at(parents.len().saturating_mul(radix).min(rest.len()));
            tree.extend(parents.iter().copied().cycle().zip(level.iter().copied()));
            (parents, rest) = (level, below);
        }
        tree
    }

    fn exports(&self, variable: &str) -> bool {
        variable.contains("_MCA_") || self.forwarded_item(variable).is_some()
    }

    fn home(&self, parent: ReachedHost) -> Option<Home> {
        let filter = self.names.interfaces.filter(self.setup.settings);
        let advertised = parent.machine.outward().filter(|it| !it.name.starts_with("vir") && filter.admits(it));
        let addresses = advertised.flat_map(|it| &it.addresses).map(|address| address.addr());
        Some(Home::Addresses(addresses.filter(|address| address.is_ipv4() || self.ipv6() == Ipv6::Yes).collect()))
    }

    fn temporary(&self, machine: &Machine) -> Option<Temporary> {
        let from_login = ["TMPDIR", "TEMP", "TMP"].iter().find_map(|name| machine.variable(name));
        let base = self.setup.settings.any(self.names.temporary).or(from_login).unwrap_or("/tmp");
        // Version 4's name has no process id in it, so one left by another account stays in the way.
        let session = (!self.is_5).then(|| format!("{base}/ompi.{}.{}", short_name(&machine.hostname), machine.uid));
        Some(Temporary { base: base.to_owned(), session })
    }

    fn searches_for_displays(&self, host: ReachedHost) -> bool {
        let spares_them = |list: &str| list.contains("-gl");
        let is_spared = match host.id {
            LAUNCH => self.setup.settings.get("HWLOC_COMPONENTS").is_some_and(spares_them),
            _ => [self.setup.settings.get(LAUNCH_AGENT), host.machine.variable("HWLOC_COMPONENTS")]
                .into_iter()
                .flatten()
                .any(spares_them),
        };
        // Only the system's own build loads the system's plug-ins.
        !self.is_5 && self.setup.job.launcher().is_some_and(|it| it.directory == "/usr/bin") && !is_spared
    }

    fn slots(&self, host: &RankHost) -> Option<u32> {
        Some(open_mpi_placement::slots(&self.setup.job.placement, host))
    }

    fn distribute(&self, forecast: &Forecast) -> (Vec<u64>, bool) {
        open_mpi_placement::distribute(&self.setup.job.placement, self.is_5, forecast)
    }

    fn flaws(&self, snapshot: &Snapshot) -> Vec<Flaw> {
        let conflict = self.names.interfaces.conflict(self.setup.settings);
        components::for_launcher(self.setup, snapshot).into_iter().chain(conflict).collect()
    }

    fn flaws_on(&self, host: ReachedHost) -> Vec<Flaw> {
        Vec::from_iter(self.names.interfaces.absent_interface(self.setup.settings, host.machine))
    }

    fn cure(&self, remedy: &Remedy) -> Vec<Assignment> {
        let (settings, names) = (self.setup.settings, self.names);
        match remedy {
            Remedy::Network(choice) => vec![names.interfaces.pin(settings, choice)],
            Remedy::Ports { range: Some(PortRange { low, .. }), .. } => {
                vec![Assignment::set(names.daemon_ports[0], PortRange { low: *low, high: low + PORTS_FOR_DAEMONS - 1 })]
            }
            Remedy::TemporaryDirectory(path) => vec![Assignment::set(spelling(settings, names.temporary), path)],
            Remedy::AskForShell => vec![Assignment::set(spelling(settings, names.same_shell), 0)],
            Remedy::FlatTree => vec![Assignment::set(names.flat[0], 1)],
            Remedy::FullNames => vec![Assignment::set(names.full_names[0], 1)],
            Remedy::Forward(variable) => Vec::from_iter(self.forwarding(&[variable])),
            Remedy::Daemon(path) if !self.is_5 => vec![Assignment::set(LAUNCH_AGENT, path)],
            // `-x` reaches the ranks, but not the daemons.
            Remedy::NoDisplaySearch if !self.is_5 && settings.get(LAUNCH_AGENT).is_none() => vec![
                Assignment::set("HWLOC_COMPONENTS", "-gl"),
                Assignment::set(LAUNCH_AGENT, "env HWLOC_COMPONENTS=-gl orted"),
            ],
            _ => Vec::new(),
        }
    }

    fn forward(&self, for_ranks: &[Assignment]) -> Option<Assignment> {
        self.forwarding(&Vec::from_iter(for_ranks.iter().map(|it| it.name).filter(|name| !name.contains("_MCA_"))))
    }

    fn forwarding_option(&self, variable: &str) -> Option<String> {
        // Version 4 refuses `-x` beside the list.
        (self.is_5 || self.setup.settings.get(FORWARDED).is_none()).then(|| format!("-x {variable}"))
    }

    fn options_for(&self, assignment: &Assignment) -> Option<Vec<String>> {
        let value = assignment.value.clone()?;
        Some(match assignment.name.split_once("_MCA_") {
            _ if assignment.name == FORWARDED => {
                value.split(';').flat_map(|name| ["-x", name]).map(str::to_owned).collect()
            }
            // An empty word would be lost in `$(…)`.
            Some(("OMPI", _)) if value.is_empty() => vec!["-x".to_owned(), format!("{}=", assignment.name)],
            Some(("PRTE", parameter)) => vec!["--prtemca".to_owned(), parameter.to_owned(), value],
            Some((_, parameter)) => vec!["--mca".to_owned(), parameter.to_owned(), value],
            None => vec!["-x".to_owned(), format!("{}={value}", assignment.name)],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::Job;
    use crate::launch::Launch;

    #[test]
    fn the_first_64_remote_hosts_start_the_rest_in_turn() {
        let job = Job::example(Flavor::OpenMpi4, 1);
        let tree = |hosts: usize| Launch::of(&job).starter.spawn_tree(&Vec::from_iter(0..hosts));
        assert_eq!(tree(65), []);
        assert_eq!(tree(67), [(1, 65), (2, 66)]);
        assert_eq!(tree(4163)[4095..], [(64, 4160), (65, 4161), (66, 4162)]);
    }
}
