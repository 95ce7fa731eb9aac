//! Open MPI 4, with its `orted`, and 5, with PRRTE's `prted`.

use std::net::IpAddr;

use super::netmod::Netmod;
use super::openmpi_pairing::{
    Filter, is_readable, {self},
};
use super::openmpi_parameters::{
    FORWARDED, NO_FAMILY, Parameters, RANK_EXCLUDE, RANK_INCLUDE, Spellings, VERSION_4, VERSION_5,
};
use super::{Failure, Home, Launcher, Layer, Needs, NetworkChoice, Pin, Preamble, Remedy, Temporary, Transport};
use crate::facts::{LAUNCH, Machine, NodeId, ReachedHost};
use crate::job::hosts::short_name;
use crate::job::{Assignment, Origin, PortRange, admits, program_of};
use crate::launch::search::{Search, SearchPath};
use crate::launch::{Flavor, LauncherFile, Settings};

/// mpirun binds every port of the daemons' range, so the ranks need the rest.
const PORTS_FOR_DAEMONS: u16 = 4;
const LAUNCH_AGENT: &str = "OMPI_MCA_orte_launch_agent";

pub struct OpenMpi<'a> {
    is_5: bool,
    names: &'static Parameters,
    settings: &'a Settings,
    rank_filter: Filter<'a>,
    daemon_filter: Filter<'a>,
}

impl<'a> OpenMpi<'a> {
    pub fn new(flavor: Flavor, settings: &'a Settings) -> Self {
        let is_5 = flavor == Flavor::OpenMpi5;
        let names = if is_5 { &VERSION_5 } else { &VERSION_4 };
        let filter = |include, exclude| match settings.any(include).filter(|list| list.split(',').any(is_readable)) {
            Some(list) => Filter::Include(list),
            None => Filter::Exclude(settings.any(exclude).unwrap_or("sppp")),
        };
        let (rank_filter, daemon_filter) =
            (filter(RANK_INCLUDE, RANK_EXCLUDE), filter(names.daemon_include, names.daemon_exclude));
        Self { is_5, names, settings, rank_filter, daemon_filter }
    }

    fn prefix(&self, launcher: &LauncherFile) -> Option<String> {
        let by_default = self.is_5 || self.settings.build.as_ref().is_some_and(|build| build.prefix_by_default);
        let own = launcher.directory.strip_suffix("/bin").filter(|_| by_default).map(str::to_owned);
        self.settings.prefix.clone().or(own)
    }

    fn forwards(&self, variable: &str) -> Option<String> {
        let listed = self.settings.get(FORWARDED).unwrap_or_default().split(';');
        let item = listed
            .chain(self.settings.forwarded.iter().map(String::as_str))
            .find(|it| it.split('=').next() == Some(variable))?;
        item.split_once('=').map(|(_, value)| value).or(self.settings.get(variable)).map(str::to_owned)
    }

    fn forward(&self, variable: &str) -> Vec<Assignment> {
        // A list that the user has set may hold values that we do not keep, and version 4 refuses one beside `-x`.
        let is_free = self.settings.get(FORWARDED).is_none() && (self.is_5 || self.settings.forwarded.is_empty());
        Vec::from_iter(is_free.then(|| Assignment::set(FORWARDED, variable)))
    }

    /// Whether a list such as `btl` or `pml` leaves `component` available.
    fn allows(&self, list: &str, component: &str) -> bool {
        self.settings.get(list).is_none_or(|list| admits(list, component))
    }

    fn allows_by_name(&self, btl: &str) -> bool {
        self.settings.get("OMPI_MCA_btl").is_some_and(|list| !list.starts_with('^')) && self.allows("OMPI_MCA_btl", btl)
    }

    /// Without a fabric, UCX carries the messages only when it is asked for by name.
    fn uses_ucx(&self) -> bool {
        self.settings.get("OMPI_MCA_pml").is_some_and(|list| list.split(',').next() == Some("ucx"))
    }

    fn speaks_ipv6(&self) -> bool {
        self.is_5 && self.settings.build.as_ref().is_some_and(|build| build.ipv6)
    }

    fn ranks_speak_ipv6(&self) -> bool {
        self.speaks_ipv6() && self.settings.get(NO_FAMILY) != Some("6")
    }

    /// The one in force, so that a cure replaces it.
    fn spelling(&self, names: Spellings) -> &'static str {
        self.settings.first(names).map_or(names[0], |(name, _)| name)
    }

    fn pin(&self, include: Spellings, exclude: Spellings, choice: &NetworkChoice) -> Assignment {
        // The two lists may not both be set, so an exclusion that the user has made is adjusted.
        match self.settings.first(exclude) {
            Some((name, old)) => {
                let is_wanted = |item: &&str| {
                    choice.interfaces.iter().any(|name| name.starts_with(item))
                        || choice.subnets.iter().any(|it| it.to_string() == *item)
                };
                let kept = old.split(',').filter(|item| !is_wanted(item));
                let new = choice
                    .others
                    .iter()
                    .map(String::as_str)
                    .chain(["lo"])
                    .filter(|it| !old.split(',').any(|old| old == *it));
                Assignment::set(name, kept.chain(new).collect::<Vec<_>>().join(","))
            }
            None => {
                let subnets: Vec<String> = choice.subnets.iter().map(ToString::to_string).collect();
                Assignment::set(self.spelling(include), subnets.join(","))
            }
        }
    }
}

impl Launcher for OpenMpi<'_> {
    fn flavor(&self) -> Flavor {
        if self.is_5 { Flavor::OpenMpi5 } else { Flavor::OpenMpi4 }
    }

    fn is_local(&self, name: &str, launch: ReachedHost) -> bool {
        (self.merges_short_names() && super::has_same_short_name(name, launch.machine))
            || (!self.is_5 && super::resolves_to_launch_host(name, launch))
    }

    fn login_name<'n>(&self, name: &'n str) -> &'n str {
        if self.is_5 || !self.merges_short_names() { name } else { short_name(name) }
    }

    fn merges_short_names(&self) -> bool {
        !self.settings.is_on(self.names.full_names)
    }

    fn ssh_command(&self) -> Vec<String> {
        // The agent is a list of alternatives, such as "ssh : rsh".
        let agent = self.settings.any(self.names.ssh).and_then(|list| shlex::split(list.split(" : ").next()?));
        [agent.unwrap_or_else(|| vec!["ssh".to_owned()]), self.settings.words(self.names.ssh_arguments)].concat()
    }

    fn other_starter(&self) -> Option<&'static str> {
        let (name, list) = self.settings.first(self.names.plm)?;
        (!admits(list, "rsh") && !admits(list, "ssh")).then_some(name)
    }

    fn is_held_to_ssh(&self) -> bool {
        self.settings.any(self.names.plm).is_some_and(|plm| ["rsh", "ssh"].contains(&plm) || plm.starts_with('^'))
    }

    fn spawn_tree(&self, listed: &[NodeId]) -> Vec<(NodeId, NodeId)> {
        if self.settings.is_on(self.names.flat) || self.settings.get("OMPI_MCA_routed") == Some("direct") {
            return Vec::new();
        }
        let radix = self.settings.any(self.names.radix).and_then(|it| it.parse().ok()).unwrap_or(64_usize).max(1);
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

    fn daemon(&self, launcher: &LauncherFile) -> String {
        let agent = self.settings.words(&[LAUNCH_AGENT]);
        let named = program_of(&agent).map(String::as_str).filter(|_| !self.is_5);
        let name = named.unwrap_or(if self.is_5 { "prted" } else { "orted" });
        match self.prefix(launcher) {
            Some(prefix) if !name.contains('/') => format!("{prefix}/bin/{name}"),
            _ => name.to_owned(),
        }
    }

    fn preamble(&self, launcher: &LauncherFile) -> Option<Preamble> {
        let same_shell = self.names.same_shell;
        let asks_for_shell = self.settings.any(same_shell).is_some() && !self.settings.is_on(same_shell);
        // Any other name with "sh" in it, such as dash or fish, is taken for sh.
        let is_like_sh = |name: &str| name.contains("sh") && !["bash", "zsh", "csh"].iter().any(|it| name.contains(it));
        let shell = self.settings.login_shell.as_deref().and_then(|path| path.rsplit('/').next());
        let (runs_profile, sets_paths) =
            (!asks_for_shell && shell.is_some_and(is_like_sh), self.prefix(launcher).is_some());
        let is_guarded = matches!(launcher.version.as_ref()?.release(), [4, 0, (7..)] | [4, 1, (2..)]);
        (runs_profile || sets_paths).then_some(Preamble {
            runs_profile,
            sets_paths,
            asks_for_shell,
            reads_unset: sets_paths && !is_guarded,
        })
    }

    fn files(&self, launcher: &LauncherFile) -> Vec<String> {
        let files = ["lib/libmpi.so.40", "lib/openmpi/mca_btl_tcp.so", "etc/openmpi-mca-params.conf"];
        files.map(|file| format!("{}/{file}", launcher.directory.trim_end_matches("/bin"))).into()
    }

    fn rank_search(&self, launcher: Option<&LauncherFile>) -> Search {
        let prefix = launcher.and_then(|launcher| self.prefix(launcher));
        let within = |folder: &str| prefix.as_ref().map(|prefix| format!("{prefix}/{folder}"));
        let library_path = SearchPath { prepended: within("lib"), forwarded: self.forwards("LD_LIBRARY_PATH") };
        Search {
            path: SearchPath { prepended: within("bin"), forwarded: self.forwards("PATH") },
            unforwarded: self
                .settings
                .get("LD_LIBRARY_PATH")
                .filter(|_| library_path.forwarded.is_none())
                .map(str::to_owned),
            library_path,
            in_working_directory: true,
        }
    }

    fn passes_on(&self, variable: &str) -> bool {
        self.settings.is_given(variable) && (variable.contains("_MCA_") || self.forwards(variable).is_some())
    }

    fn home(&self, parent: ReachedHost) -> Home {
        let advertised =
            parent.machine.outward().filter(|it| !it.name.starts_with("vir") && self.daemon_filter.admits(it));
        let addresses = advertised.flat_map(|it| &it.addresses).map(|address| address.addr());
        Home::Addresses(addresses.filter(|address| address.is_ipv4() || self.speaks_ipv6()).collect())
    }

    fn tries_addresses_in_order(&self) -> bool {
        !self.is_5
    }

    fn rank_addresses(&self, from: ReachedHost, to: ReachedHost) -> Vec<IpAddr> {
        if self.uses_ucx() {
            Netmod::Ucx.addresses(self.settings, from.machine, to.machine)
        } else if self.is_5 {
            openmpi_pairing::version_5(&self.rank_filter, from.machine, to.machine, self.ranks_speak_ipv6())
        } else {
            openmpi_pairing::version_4(&self.rank_filter, from.machine, to.machine)
        }
    }

    fn transport(&self, host: ReachedHost) -> Transport {
        if self.uses_ucx() {
            return Netmod::Ucx.transport(self.settings, host);
        }
        let build = self.settings.build.as_ref().filter(|build| !build.components.is_empty());
        let may_use = |framework: &str, name: &str| {
            // A component that does not load on the launch host may load on the others.
            let is_built = build.is_none_or(|build| {
                let elsewhere = build.unloadable.iter().filter(|_| host.id != LAUNCH);
                build.components.iter().chain(elsewhere).any(|it| it.split_once(':') == Some((framework, name)))
            });
            let pml = match framework {
                "pml" => name,
                "mtl" => "cm",
                _ => "ob1",
            };
            is_built && self.allows(&format!("OMPI_MCA_{framework}"), name) && self.allows("OMPI_MCA_pml", pml)
        };
        let has_device = |kind: &str| host.machine.fabric.iter().any(|device| device.starts_with(kind));
        // Unless it is asked for by name, UCX outranks TCP only on Mellanox's adapters.
        let by_ucx = match Netmod::Ucx.transport(self.settings, host) {
            _ if !may_use("pml", "ucx") => Transport::Tcp,
            Transport::Fabric if build.is_none() || !has_device("mlx") => Transport::Unknown,
            transport => transport,
        };
        let may_take_another = may_use("mtl", "ofi")
            || may_use("btl", "openib")
            || (may_use("mtl", "psm2") && has_device("hfi"))
            || (may_use("mtl", "psm") && has_device("qib"))
            || (may_use("btl", "usnic") && has_device("usnic"))
            || ["ofi", "uct"].iter().any(|btl| self.allows_by_name(btl));
        if by_ucx == Transport::Tcp && may_take_another { Transport::Unknown } else { by_ucx }
    }

    fn searches_for_displays(&self, launcher: &LauncherFile, host: ReachedHost) -> bool {
        let spares_them = |list: &str| list.contains("-gl");
        let is_spared = match host.id {
            LAUNCH => self.settings.get("HWLOC_COMPONENTS").is_some_and(spares_them),
            _ => [self.settings.get(LAUNCH_AGENT), host.machine.variable("HWLOC_COMPONENTS")]
                .into_iter()
                .flatten()
                .any(spares_them),
        };
        // Only the system's own build loads the system's plug-ins.
        !self.is_5 && launcher.directory == "/usr/bin" && !is_spared
    }

    fn fabric_demand(&self) -> Option<&'static str> {
        match self.uses_ucx() {
            true => Netmod::Ucx.fabric_demand(self.settings),
            false => (!self.allows("OMPI_MCA_btl", "tcp") && !self.allows_by_name("ofi")).then_some("OMPI_MCA_btl"),
        }
    }

    fn missing_self(&self) -> Option<Assignment> {
        let list = self.settings.get("OMPI_MCA_btl").filter(|list| !list.starts_with('^') && !self.uses_ucx())?;
        (!self.allows("OMPI_MCA_btl", "self")).then(|| Assignment::set("OMPI_MCA_btl", format!("{list},self")))
    }

    fn offers_loopback(&self, machine: &Machine) -> Option<Assignment> {
        let loopback = machine.interface("lo").filter(|_| !self.uses_ucx() && self.allows("OMPI_MCA_btl", "tcp"))?;
        self.rank_filter.admits(loopback).then_some(())?;
        match self.rank_filter {
            Filter::Include(list) => {
                let kept = list.split(',').filter(|item| !Filter::Include(item).admits(loopback));
                let value = Some(kept.collect::<Vec<_>>().join(",")).filter(|list| !list.is_empty());
                Some(Assignment { name: RANK_INCLUDE[0], value })
            }
            Filter::Exclude(_) => {
                self.settings.any(RANK_EXCLUDE).map(|list| Assignment::set(RANK_EXCLUDE[0], format!("{list},lo")))
            }
        }
    }

    fn conflict(&self) -> Option<[&'static str; 2]> {
        let both = |(include, exclude)| Some([self.settings.first(include)?.0, self.settings.first(exclude)?.0]);
        [(RANK_INCLUDE, RANK_EXCLUDE), (self.names.daemon_include, self.names.daemon_exclude)]
            .into_iter()
            .find_map(both)
    }

    fn absent_pins(&self, host: ReachedHost) -> Vec<Pin> {
        let layers = [
            (self.names.daemon_include, &self.daemon_filter, Layer::Daemons),
            (RANK_INCLUDE, &self.rank_filter, Layer::Ranks),
        ];
        let pins = layers.into_iter().filter_map(|(include, filter, layer)| {
            let (variable, list) = self.settings.first(include)?;
            // For ranks, one unknown name among good ones is enough to disable TCP.
            let is_unknown =
                |item: &str| is_readable(item) && !item.contains('/') && host.machine.interface(item).is_none();
            let is_absent = !host.machine.interfaces.iter().any(|it| filter.admits(it))
                || (layer == Layer::Ranks && list.split(',').any(is_unknown));
            let is_binding = matches!(filter, Filter::Include(_));
            (is_absent || !is_binding).then_some(Pin { variable, layer, is_binding })
        });
        pins.collect()
    }

    fn ports(&self, layer: Layer) -> PortRange {
        let number = |name| self.settings.get(name).and_then(|value| value.parse::<u16>().ok()).filter(|&it| it > 0);
        match layer {
            Layer::Daemons => self
                .settings
                .any(self.names.daemon_ports)
                .and_then(|it| it.split(',').next()?.parse().ok())
                .unwrap_or(PortRange::ANY),
            Layer::Ranks if self.uses_ucx() => Netmod::Ucx.ports(self.settings),
            Layer::Ranks => {
                let low = number("OMPI_MCA_btl_tcp_port_min_v4").unwrap_or(1024);
                PortRange {
                    low,
                    high: low.saturating_add(number("OMPI_MCA_btl_tcp_port_range_v4").unwrap_or(u16::MAX) - 1),
                }
            }
        }
    }

    fn temporary(&self, machine: &Machine) -> Option<Temporary> {
        let from_login = ["TMPDIR", "TEMP", "TMP"].iter().find_map(|name| machine.variable(name));
        let base = self.settings.any(self.names.temporary).or(from_login).unwrap_or("/tmp");
        // Version 4's name has no process id in it, so one left by another account stays in the way.
        let session = (!self.is_5).then(|| format!("{base}/ompi.{}.{}", short_name(&machine.hostname), machine.uid));
        Some(Temporary { base: base.to_owned(), session })
    }

    fn needs(&self) -> Needs {
        Needs {
            open_files: if self.is_5 { 32 } else { 24 },
            launcher_files_per_host: 0,
            address_bytes: if self.is_5 { 90 << 20 } else { 60 << 20 },
            stack_bytes: if self.is_5 { 32 << 10 } else { 64 << 10 },
            // Version 4's PMIx allocates two segments of 4 MiB.
            file_bytes: if self.is_5 { 512 << 10 } else { 4 << 20 },
            temporary_bytes: Some(if self.is_5 { 1 << 20 } else { 8 << 20 }),
            shared_memory_files: false,
            shared_memory_from: None,
            working_directory: false,
            distinct_hostnames: self.is_5,
            loopback: true,
            local_ports: if self.is_5 { 5 } else { 4 },
            sysfs: self.uses_ucx(),
            own_hostname: false,
            true_source: !self.uses_ucx(),
            both_directions: true,
            one_address_each: !self.is_5 && !self.uses_ucx(),
        }
    }

    fn assignments(&self, remedy: &Remedy) -> Vec<Assignment> {
        match remedy {
            Remedy::Network(choice) => {
                let daemons = self.pin(self.names.daemon_include, self.names.daemon_exclude, choice);
                let for_ranks = match self.uses_ucx() {
                    _ if !choice.for_ranks => Vec::new(),
                    true => [Netmod::Ucx.cure(remedy), self.forward("UCX_NET_DEVICES")].concat(),
                    false => {
                        let only_ipv4 = (choice.has_ipv6 && self.speaks_ipv6()).then(|| Assignment::set(NO_FAMILY, 6));
                        [self.pin(RANK_INCLUDE, RANK_EXCLUDE, choice)].into_iter().chain(only_ipv4).collect()
                    }
                };
                [vec![daemons], for_ranks].concat()
            }
            Remedy::Ports { range: Some(range), .. } if range.size() > u32::from(PORTS_FOR_DAEMONS) => vec![
                Assignment::set(
                    self.names.daemon_ports[0],
                    PortRange { low: range.low, high: range.low + PORTS_FOR_DAEMONS - 1 },
                ),
                Assignment::set("OMPI_MCA_btl_tcp_port_min_v4", range.low + PORTS_FOR_DAEMONS),
                Assignment::set("OMPI_MCA_btl_tcp_port_range_v4", range.size() - u32::from(PORTS_FOR_DAEMONS)),
            ],
            Remedy::TemporaryDirectory(path) => vec![Assignment::set(self.spelling(self.names.temporary), path)],
            // An empty list is no list, but it would also undo what the site's file rules out.
            Remedy::Overrule(name) if name.contains("_MCA_") && !name.ends_with("exclude") => {
                let of_file = self.settings.setting(name).filter(|it| matches!(it.origin, Origin::File(_)));
                vec![Assignment::set(name, of_file.map_or("", |it| &it.value))]
            }
            Remedy::Overrule(name) if name.starts_with("UCX_") => {
                [Netmod::Ucx.cure(remedy), self.forward(name)].concat()
            }
            Remedy::AskForShell => vec![Assignment::set(self.spelling(self.names.same_shell), 0)],
            Remedy::FlatTree => vec![Assignment::set(self.names.flat[0], 1)],
            Remedy::FullNames => vec![Assignment::set(self.names.full_names[0], 1)],
            Remedy::ForwardLibraryPath => self.forward("LD_LIBRARY_PATH"),
            Remedy::Daemon(path) if !self.is_5 => vec![Assignment::set(LAUNCH_AGENT, path)],
            // `-x` reaches the ranks, but not the daemons.
            Remedy::NoDisplaySearch if !self.is_5 && self.settings.get(LAUNCH_AGENT).is_none() => vec![
                Assignment::set("HWLOC_COMPONENTS", "-gl"),
                Assignment::set(LAUNCH_AGENT, "env HWLOC_COMPONENTS=-gl orted"),
            ],
            _ => Vec::new(),
        }
    }

    fn flags(&self, assignment: &Assignment) -> Option<Vec<String>> {
        let value = assignment.value.clone()?;
        Some(match assignment.name.split_once("_MCA_") {
            _ if assignment.name == FORWARDED => vec!["-x".to_owned(), value],
            // An empty word would be lost in `$(…)`.
            Some(("OMPI", _)) if value.is_empty() => vec!["-x".to_owned(), format!("{}=", assignment.name)],
            Some(("PRTE", parameter)) => vec!["--prtemca".to_owned(), parameter.to_owned(), value],
            Some((_, parameter)) => vec!["--mca".to_owned(), parameter.to_owned(), value],
            None => vec!["-x".to_owned(), format!("{}={value}", assignment.name)],
        })
    }

    fn symptom(&self, failure: Failure) -> &'static str {
        match failure {
            Failure::Login | Failure::OwnName if self.is_5 => {
                "mpirun stops with \"PRTE has lost communication with a remote daemon\""
            }
            Failure::Login | Failure::OwnName => {
                "mpirun stops with \"ORTE was unable to reliably start one or more daemons\""
            }
            Failure::CallHome => "mpirun hangs, or says that a daemon \"was unable to complete a TCP connection\"",
            Failure::RankConnection => {
                "the job hangs at its first message, or says that it \"failed to TCP connect to a peer\""
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_64_remote_hosts_start_the_rest_in_turn() {
        let settings = Settings::default();
        let tree = |hosts: usize| OpenMpi::new(Flavor::OpenMpi4, &settings).spawn_tree(&Vec::from_iter(0..hosts));
        assert_eq!(tree(65), []);
        assert_eq!(tree(67), [(1, 65), (2, 66)]);
        assert_eq!(tree(4163)[4095..], [(64, 4160), (65, 4161), (66, 4162)]);
    }
}
