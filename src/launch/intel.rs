//! Intel MPI: before 2019 an old Hydra over ch3, and since then a new launcher over libfabric.

use std::net::IpAddr;

use ipnet::IpNet;

use super::netmod::Netmod;
use super::{Failure, Home, Launcher, Layer, Needs, Pin, Remedy, Transport, hydra};
use crate::facts::{LAUNCH, Lookup, Machine, NodeId, ReachedHost};
use crate::job::hosts::host_key;
use crate::job::variables::PORT_VARIABLES;
use crate::job::{Assignment, PortRange};
use crate::launch::search::Search;
use crate::launch::{Flavor, LauncherFile, Settings};

const IFACE: &str = "I_MPI_HYDRA_IFACE";
const NETMASK: &str = "I_MPI_TCP_NETMASK";
const FABRICS: &str = "I_MPI_FABRICS";
const BRANCHES: &str = "I_MPI_HYDRA_BRANCH_COUNT";
const PORTS: &str = "I_MPI_PORT_RANGE";
const BOOTSTRAP: &[&str] = &["I_MPI_HYDRA_BOOTSTRAP"];

pub struct Intel<'a> {
    is_old: bool,
    settings: &'a Settings,
}

impl<'a> Intel<'a> {
    pub fn new(flavor: Flavor, settings: &'a Settings) -> Self {
        Self { is_old: flavor == Flavor::Intel2018, settings }
    }

    fn libfabric_paths(&self) -> Vec<Assignment> {
        let Some(folder) = &self.settings.libfabric_folder else { return Vec::new() };
        let libraries: Vec<&str> = [folder.as_str()].into_iter().chain(self.settings.get("LD_LIBRARY_PATH")).collect();
        vec![
            Assignment::set("LD_LIBRARY_PATH", libraries.join(":")),
            Assignment::set("FI_PROVIDER_PATH", format!("{folder}/prov")),
        ]
    }

    /// The launcher's own, in order of precedence.
    fn port_variables(&self) -> Vec<&'static str> {
        match self.is_old {
            true => [&PORT_VARIABLES[..], &[PORTS]].concat(),
            false => vec![PORTS, "MPIEXEC_PORT_RANGE"],
        }
    }

    /// The setting that gives an old rank its address.
    fn old_pin(&self) -> Option<(&'static str, &str)> {
        [NETMASK, IFACE].into_iter().find_map(|name| Some((name, self.settings.get(name)?)))
    }
}

/// `pin` is a subnet, an interface, or the start of an interface's name such as `ib`.
fn pinned_address(machine: &Machine, pin: &str) -> Option<IpAddr> {
    pin.split(':').find_map(|item| match item.parse::<IpNet>() {
        Ok(subnet) => machine.port_on(subnet).map(|(_, address)| address),
        Err(_) if ["ib", "eth"].contains(&item) => {
            Some(machine.outward().find(|it| it.name.starts_with(item))?.ipv4().next()?.addr())
        }
        Err(_) => hydra::address_on(machine, item),
    })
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

impl Launcher for Intel<'_> {
    fn flavor(&self) -> Flavor {
        if self.is_old { Flavor::Intel2018 } else { Flavor::Intel }
    }

    fn is_local(&self, name: &str, launch: ReachedHost) -> bool {
        if self.is_old {
            super::resolves_to_launch_host(name, launch)
        } else {
            super::has_same_short_name(name, launch.machine) || is_own_canonical_name(name, launch)
        }
    }

    fn ssh_command(&self) -> Vec<String> {
        hydra::ssh_command(
            self.settings,
            BOOTSTRAP,
            &["I_MPI_HYDRA_BOOTSTRAP_EXEC"],
            &["I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"],
        )
    }

    fn other_starter(&self) -> Option<&'static str> {
        hydra::other_starter(self.settings, BOOTSTRAP)
    }

    fn is_held_to_ssh(&self) -> bool {
        matches!(self.settings.any(BOOTSTRAP), Some("ssh" | "rsh"))
    }

    fn spawn_tree(&self, listed: &[NodeId]) -> Vec<(NodeId, NodeId)> {
        let default = match (self.is_old, listed.len()) {
            (true, ..128) => 0,
            (true, _) => 32,
            (false, _) => 16,
        };
        let width = self.settings.get(BRANCHES).and_then(|count| count.parse::<i64>().ok()).unwrap_or(default);
        let mut tree = Vec::new();
        if let Ok(width @ 2..) = usize::try_from(width) {
            branch(LAUNCH, listed, width, &mut tree);
        }
        tree
    }

    fn daemon(&self, launcher: &LauncherFile) -> String {
        format!("{}/{}", launcher.directory, if self.is_old { "pmi_proxy" } else { "hydra_bstrap_proxy" })
    }

    fn files(&self, launcher: &LauncherFile) -> Vec<String> {
        let proxy = (!self.is_old).then(|| format!("{}/hydra_pmi_proxy", launcher.directory));
        [hydra::library(launcher)].into_iter().chain(proxy).collect()
    }

    fn rank_search(&self, _: Option<&LauncherFile>) -> Search {
        hydra::rank_search(self.settings)
    }

    fn passes_on(&self, variable: &str) -> bool {
        hydra::passes_on(self.settings, variable)
    }

    fn home(&self, parent: ReachedHost) -> Home {
        let hostname = &parent.machine.hostname;
        if let Some(interface) = self.settings.get(IFACE) {
            Home::Addresses(Vec::from_iter(hydra::address_on(parent.machine, interface)))
        } else if let Some(name) = self.settings.get("HYDRA_LOCALHOST").filter(|_| parent.id == LAUNCH) {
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
        }
    }

    fn rank_addresses(&self, from: ReachedHost, to: ReachedHost) -> Vec<IpAddr> {
        if !self.is_old {
            return Netmod::Libfabric.addresses(self.settings, from.machine, to.machine);
        }
        Vec::from_iter(match (self.old_pin(), to.node.address_of(to.name())) {
            (Some((_, pin)), _) => pinned_address(to.machine, pin),
            // Unlike MPICH, it passes over a loopback address, for that of the last interface.
            (None, Some(address)) if address.is_loopback() => {
                to.machine.outward().rev().find_map(|it| Some(it.ipv4().last()?.addr()))
            }
            (None, address) => address.filter(IpAddr::is_ipv4),
        })
    }

    fn ranks_resolve_own_name(&self) -> bool {
        self.is_old && self.old_pin().is_none()
    }

    fn transport(&self, host: ReachedHost) -> Transport {
        match self.is_old {
            true if self.settings.get(FABRICS).is_some_and(|fabrics| fabrics.ends_with("tcp")) => Transport::Tcp,
            // It tries each fabric in turn, and cannot be asked which.
            true => Transport::Unknown,
            false => Netmod::Libfabric.transport(self.settings, host),
        }
    }

    fn fabric_demand(&self) -> Option<&'static str> {
        let is_rdma = |fabrics: &str| ["ofa", "dapl", "tmi"].iter().any(|fabric| fabrics.ends_with(fabric));
        match self.is_old {
            _ if self.settings.get(FABRICS) == Some("shm") => Some(FABRICS),
            true => self.settings.get(FABRICS).is_some_and(is_rdma).then_some(FABRICS),
            false => Netmod::Libfabric.fabric_demand(self.settings),
        }
    }

    fn provider_lists(&self) -> &'static [&'static str] {
        if self.is_old || self.settings.get(FABRICS) == Some("shm") {
            &[]
        } else {
            &["FI_PROVIDER", "I_MPI_OFI_PROVIDER"]
        }
    }

    fn offers_loopback(&self, _: &Machine) -> Option<Assignment> {
        hydra::pinned_to_loopback(self.settings, &[IFACE, if self.is_old { NETMASK } else { Netmod::Libfabric.pin() }])
    }

    fn second_address(&self) -> Option<&'static str> {
        hydra::second_address(self.settings, IFACE).filter(|_| self.is_old)
    }

    fn absent_pins(&self, host: ReachedHost) -> Vec<Pin> {
        let lacks = |pin: &str| pinned_address(host.machine, pin).is_none();
        let for_launcher = (host.id == LAUNCH && self.settings.get(IFACE).is_some_and(lacks)).then_some(Pin {
            variable: IFACE,
            layer: Layer::Daemons,
            is_binding: true,
        });
        let for_ranks = match self.is_old {
            true => [IFACE, NETMASK]
                .into_iter()
                .find(|name| self.settings.get(name).is_some_and(lacks))
                .map(|variable| Pin { variable, layer: Layer::Ranks, is_binding: true }),
            false => Netmod::Libfabric.absent_pin(self.settings, host.machine),
        };
        for_launcher.into_iter().chain(for_ranks).collect()
    }

    fn ports(&self, layer: Layer) -> PortRange {
        match layer {
            Layer::Daemons => hydra::port_range(self.settings, &self.port_variables()),
            Layer::Ranks if self.is_old => hydra::port_range(self.settings, hydra::RANK_PORT_VARIABLES),
            Layer::Ranks => Netmod::Libfabric.ports(self.settings),
        }
    }

    fn unreadable_ports(&self) -> Option<Assignment> {
        hydra::unreadable_ports(self.settings, &self.port_variables(), (!self.is_old).into())
    }

    fn needs(&self) -> Needs {
        Needs {
            open_files: if self.settings.netmod_release.is_some_and(|it| it < [1, 16, 0]) { 22 } else { 14 },
            launcher_files_per_host: 0,
            address_bytes: if self.is_old { 30 << 20 } else { 200 << 20 },
            stack_bytes: if self.is_old { 1 << 20 } else { 64 << 10 },
            file_bytes: 0,
            local_ports: 1,
            sysfs: false,
            temporary_bytes: None,
            shared_memory_files: false,
            shared_memory_from: Some(2),
            working_directory: false,
            distinct_hostnames: false,
            loopback: false,
            one_address_each: false,
            both_directions: true,
            own_hostname: self.is_old,
            true_source: !self.is_old,
        }
    }

    fn assignments(&self, remedy: &Remedy) -> Vec<Assignment> {
        let mut cure = match remedy {
            // The old ranks look for the same name on every host.
            Remedy::Network(choice) if self.is_old && choice.interfaces.len() > 1 => {
                Vec::from_iter(self.settings.get(IFACE).map(|_| Assignment::unset(IFACE)))
            }
            Remedy::Network(choice) => vec![Assignment::set(IFACE, &choice.launch_interface)],
            Remedy::Ports { range: Some(range), .. } => vec![hydra::set_ports(PORTS, *range)],
            Remedy::Overrule(FABRICS) => {
                vec![Assignment::set(FABRICS, if self.is_old { "shm:tcp" } else { "shm:ofi" })]
            }
            Remedy::FlatTree => vec![Assignment::set(BRANCHES, 0)],
            Remedy::OwnLibfabric => self.libfabric_paths(),
            _ => Vec::new(),
        };
        match remedy {
            _ if !self.is_old => cure.extend(Netmod::Libfabric.cure(remedy)),
            Remedy::Ports { range: Some(range), .. } => cure.push(hydra::set_ports(PORT_VARIABLES[0], *range)),
            Remedy::Network(choice) if choice.interfaces.len() > 1 || self.settings.get(NETMASK).is_some() => {
                let subnets: Vec<String> = choice.subnets.iter().map(ToString::to_string).collect();
                cure.push(Assignment::set(NETMASK, subnets.join(":")));
            }
            _ => {}
        }
        cure
    }

    fn flags(&self, assignment: &Assignment) -> Option<Vec<String>> {
        hydra::flags(assignment)
    }

    fn symptom(&self, failure: Failure) -> &'static str {
        match failure {
            Failure::Login if self.is_old => "mpirun hangs, and says nothing",
            Failure::Login => "mpirun stops with \"Unable to run bstrap_proxy\"",
            Failure::OwnName => {
                "MPI_Init stops with \"Missing ifname or invalid host/port description in business card\""
            }
            Failure::CallHome | Failure::RankConnection => hydra::symptom(failure),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forty_hosts_make_eight_runs_of_three_and_eight_of_two() {
        let settings = Settings::default();
        let tree = |flavor| Intel::new(flavor, &settings).spawn_tree(&Vec::from_iter(0..40));
        let seen = tree(Flavor::Intel);
        assert_eq!(
            (seen.len(), &seen[..2], seen[13], seen[14], seen[21]),
            (22, &[(3, 4), (3, 5)][..], (21, 23), (24, 25), (38, 39))
        );
        assert_eq!(tree(Flavor::Intel2018), []);
    }
}
