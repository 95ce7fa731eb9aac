//! MPICH and MVAPICH under Hydra, with the ch3 device or with ch4.

use std::net::IpAddr;

use super::netmod::Netmod;
use super::{Failure, Home, Launcher, Layer, Needs, Pin, Remedy, Transport, hydra};
use crate::facts::{LAUNCH, Machine, ReachedHost};
use crate::job::variables::{NETMOD, PORT_VARIABLES};
use crate::job::{Assignment, PortRange, admits};
use crate::launch::search::Search;
use crate::launch::{Flavor, LauncherFile, Settings};

const IFACE: &str = "HYDRA_IFACE";
const LAUNCHER: &[&str] = &["HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP"];

pub struct Mpich<'a> {
    flavor: Flavor,
    release: Option<[u32; 3]>,
    /// None under ch3.
    netmod: Option<Netmod>,
    settings: &'a Settings,
}

impl<'a> Mpich<'a> {
    pub fn new(flavor: Flavor, release: Option<[u32; 3]>, settings: &'a Settings) -> Self {
        // A build with one netmod does not read the setting.
        let chosen = settings.any(&NETMOD).filter(|_| settings.netmods.len() != 1).map(str::to_lowercase);
        // MPICH rates `sockets` above `tcp`, in whatever order they are listed.
        let providers = settings.get("FI_PROVIDER").map(str::to_lowercase);
        let netmod = match (flavor, chosen.as_deref()) {
            (Flavor::MpichCh3, _) => None,
            (_, Some("ucx")) => Some(Netmod::Ucx),
            (Flavor::MpichUcx, other) if other != Some("ofi") => Some(Netmod::Ucx),
            _ if providers.as_ref().is_none_or(|list| admits(list, "sockets")) => Some(Netmod::Sockets),
            _ if matches!(providers.as_deref(), Some("udp" | "udp;ofi_rxd")) => Some(Netmod::Udp),
            _ => Some(Netmod::Libfabric),
        };
        Self { flavor, release, netmod, settings }
    }
}

impl Launcher for Mpich<'_> {
    fn flavor(&self) -> Flavor {
        self.flavor
    }

    fn is_local(&self, name: &str, launch: ReachedHost) -> bool {
        // These releases know the launch host only by its exact hostname and its addresses.
        let compares_text = self.release.is_some_and(|release| ([3, 3, 0]..[4, 3, 2]).contains(&release));
        !compares_text && super::resolves_to_launch_host(name, launch)
    }

    fn ssh_command(&self) -> Vec<String> {
        hydra::ssh_command(
            self.settings,
            LAUNCHER,
            &["HYDRA_LAUNCHER_EXEC", "HYDRA_BOOTSTRAP_EXEC"],
            &["HYDRA_LAUNCHER_EXTRA_ARGS"],
        )
    }

    fn other_starter(&self) -> Option<&'static str> {
        hydra::other_starter(self.settings, LAUNCHER)
    }

    fn is_held_to_ssh(&self) -> bool {
        matches!(self.settings.any(LAUNCHER), Some("ssh" | "rsh"))
    }

    fn daemon(&self, launcher: &LauncherFile) -> String {
        format!("{}/hydra_pmi_proxy", launcher.directory)
    }

    fn files(&self, launcher: &LauncherFile) -> Vec<String> {
        vec![hydra::library(launcher)]
    }

    fn rank_search(&self, _: Option<&LauncherFile>) -> Search {
        hydra::rank_search(self.settings)
    }

    fn passes_on(&self, variable: &str) -> bool {
        hydra::passes_on(self.settings, variable)
    }

    fn home(&self, parent: ReachedHost) -> Home {
        match self.settings.get(IFACE) {
            Some(interface) => Home::Addresses(Vec::from_iter(hydra::address_on(parent.machine, interface))),
            // The launch host's name is its first entry in the host list, if it has one.
            None => Home::Name(self.settings.get("HYDRA_LOCALHOST").unwrap_or(parent.name()).to_owned()),
        }
    }

    fn rank_addresses(&self, from: ReachedHost, to: ReachedHost) -> Vec<IpAddr> {
        match (self.netmod, self.settings.get(IFACE)) {
            (Some(netmod), _) => netmod.addresses(self.settings, from.machine, to.machine),
            (None, Some(interface)) => Vec::from_iter(hydra::address_on(to.machine, interface)),
            (None, None) => Vec::from_iter(to.node.address_of(to.name()).filter(IpAddr::is_ipv4)),
        }
    }

    fn ranks_resolve_own_name(&self) -> bool {
        self.netmod.is_none() && self.settings.get(IFACE).is_none()
    }

    fn transport(&self, host: ReachedHost) -> Transport {
        self.netmod.map_or(Transport::Tcp, |netmod| netmod.transport(self.settings, host))
    }

    fn fabric_demand(&self) -> Option<&'static str> {
        self.netmod?.fabric_demand(self.settings)
    }

    fn provider_lists(&self) -> &'static [&'static str] {
        if self.netmod.is_some_and(|netmod| netmod != Netmod::Ucx) { &["FI_PROVIDER"] } else { &[] }
    }

    fn netmod(&self) -> Option<&'static str> {
        self.netmod.map(|netmod| if netmod == Netmod::Ucx { "ucx" } else { "ofi" })
    }

    fn uses_udp(&self) -> bool {
        self.netmod == Some(Netmod::Udp)
    }

    fn offers_loopback(&self, _: &Machine) -> Option<Assignment> {
        let pins: Vec<&str> = [IFACE].into_iter().chain(self.netmod.map(Netmod::pin)).collect();
        hydra::pinned_to_loopback(self.settings, &pins)
    }

    fn second_address(&self) -> Option<&'static str> {
        hydra::second_address(self.settings, IFACE).filter(|_| self.netmod.is_none())
    }

    fn absent_pins(&self, host: ReachedHost) -> Vec<Pin> {
        let layer = if host.id == LAUNCH { Layer::Daemons } else { Layer::Ranks };
        let matters = host.id == LAUNCH || self.netmod.is_none();
        let is_absent = self.settings.get(IFACE).is_some_and(|name| hydra::address_on(host.machine, name).is_none());
        let own = (matters && is_absent).then_some(Pin { variable: IFACE, layer, is_binding: true });
        own.into_iter().chain(self.netmod.and_then(|netmod| netmod.absent_pin(self.settings, host.machine))).collect()
    }

    fn ports(&self, layer: Layer) -> PortRange {
        match (layer, self.netmod) {
            (Layer::Daemons, _) => hydra::port_range(self.settings, &PORT_VARIABLES),
            (Layer::Ranks, None) => hydra::port_range(self.settings, hydra::RANK_PORT_VARIABLES),
            (Layer::Ranks, Some(netmod)) => netmod.ports(self.settings),
        }
    }

    fn unreadable_ports(&self) -> Option<Assignment> {
        hydra::unreadable_ports(self.settings, &PORT_VARIABLES, 0)
    }

    fn needs(&self) -> Needs {
        let is_ucx = self.netmod == Some(Netmod::Ucx);
        let is_5 = self.netmod.is_some() && self.release >= Some([5, 0, 0]);
        Needs {
            open_files: match self.netmod {
                Some(Netmod::Ucx) => 28,
                Some(Netmod::Sockets) => 22,
                _ => 14,
            },
            launcher_files_per_host: 3,
            address_bytes: if is_ucx { 90 << 20 } else { 30 << 20 },
            stack_bytes: 128 << 10,
            file_bytes: if is_ucx { 4 << 20 } else { 0 },
            local_ports: 1,
            sysfs: is_ucx,
            temporary_bytes: None,
            shared_memory_files: is_ucx || is_5,
            shared_memory_from: Some(if is_5 { 1 } else { 2 }),
            working_directory: true,
            distinct_hostnames: false,
            loopback: self.netmod == Some(Netmod::Sockets),
            one_address_each: false,
            both_directions: self.netmod != Some(Netmod::Sockets),
            own_hostname: false,
            true_source: self.netmod == Some(Netmod::Libfabric),
        }
    }

    fn assignments(&self, remedy: &Remedy) -> Vec<Assignment> {
        let own = match remedy {
            // ch3 looks for the same name on every host.
            Remedy::Network(choice) if self.netmod.is_none() && choice.interfaces.len() > 1 => {
                self.settings.get(IFACE).map(|_| Assignment::unset(IFACE))
            }
            Remedy::Network(choice) => Some(Assignment::set(IFACE, &choice.launch_interface)),
            Remedy::Ports { range, .. } => range.map(|range| hydra::set_ports(PORT_VARIABLES[0], range)),
            _ => None,
        };
        own.into_iter().chain(self.netmod.into_iter().flat_map(|netmod| netmod.cure(remedy))).collect()
    }

    fn flags(&self, assignment: &Assignment) -> Option<Vec<String>> {
        hydra::flags(assignment)
    }

    fn symptom(&self, failure: Failure) -> &'static str {
        hydra::symptom(failure)
    }
}
