//! Slurm's `srun`. slurmd starts each rank itself, so there is no login, no daemon of the MPI's, and no call home.

use super::Starter;
use crate::facts::{LAUNCH, Machine, NodeId, ReachedHost, RelayPort, SlurmConfig};
use crate::job::{Assignment, PmiKind, PortRange, Release, Settings};
use crate::launch::forecast::{Forecast, RankHost};
use crate::launch::search::{Search, SearchPath};
use crate::launch::{Ipv6, Logins, PlacementRules, Remedy, Setup, SlotLimit, StartedBy, Startup, Temporary, forecast};

const TEMPORARY: &str = "SLURM_PMIX_TMPDIR";

const DIRECT: &str = "SLURM_PMIX_DIRECT_CONN";
/// `--export`, without the values that it gives.
pub const EXPORT: &str = "SRUN_EXPORT_ENV";
/// As read in its source.
const PMI2_KEEPS_TO_SRUN_PORTS: Release = [23, 11, 0];
/// Up to this many, the first host is the parent of all in every release's tree.
const NARROWEST_TREE: usize = 16;

pub struct Srun<'a>(pub Setup<'a>);

pub fn exports(settings: &Settings, variable: &str) -> bool {
    let is_listed = |list: &str| list.split(',').any(|it| it == variable || it.eq_ignore_ascii_case("all"));
    variable.starts_with("SLURM") || settings.get(EXPORT).is_none_or(is_listed)
}

impl Srun<'_> {
    fn search(&self) -> Search {
        let settings = self.0.settings;
        let given = |name| settings.get(name).filter(|_| exports(settings, name)).unwrap_or_default().to_owned();
        let search_path = |name| SearchPath { forwarded: Some(given(name)), ..SearchPath::default() };
        Search {
            path: search_path("PATH"),
            library_path: search_path("LD_LIBRARY_PATH"),
            in_working_directory: true,
            unforwarded: settings
                .get("LD_LIBRARY_PATH")
                .filter(|_| !exports(settings, "LD_LIBRARY_PATH"))
                .map(str::to_owned),
        }
    }
}

impl Starter for Srun<'_> {
    fn startup(&self) -> Startup {
        let job = self.0.job;
        let placement = PlacementRules {
            is_open_because: job.placement.allocated_cpus.is_empty().then_some("srun has not chosen the hosts yet"),
            slot_limit: Some(SlotLimit {
                unit: "CPUs",
                symptom: "srun stops with \"More processors requested than permitted\"",
                waiver: "--overcommit",
                counts_threads: job.placement.reserves_threads,
                is_per_host: false,
                yields_to_rankfile: false,
            }),
            ..PlacementRules::default()
        };
        Startup {
            name: "srun",
            logins: Logins { are_made: false, ..Logins::plain(job, false) },
            search: self.search(),
            placement,
            dialect: None,
            started_by: StartedBy::Scheduler,
            ipv6: Ipv6::Unknown,
            ..Startup::plain(job)
        }
    }

    fn is_local(&self, name: &str, launch: ReachedHost) -> bool {
        crate::launch::has_same_short_name(name, launch.machine) || crate::launch::resolves_to_launch_host(name, launch)
    }

    /// Slurm's PMIx makes the session directory.
    fn temporary(&self, _: &Machine) -> Option<Temporary> {
        Some(Temporary { base: self.0.settings.get(TEMPORARY).unwrap_or("/tmp").to_owned(), session: None })
    }

    fn slots(&self, host: &RankHost) -> Option<u32> {
        host.share?.cpus
    }

    fn default_ranks(&self, hosts: &[RankHost]) -> Option<u64> {
        Some(hosts.iter().map(|host| host.share.and_then(|it| it.tasks).map_or(1, u64::from)).sum())
    }

    fn distribute(&self, forecast: &Forecast) -> (Vec<u64>, bool) {
        let each = if self.0.job.placement.reserves_threads { forecast.threads } else { 1 };
        (forecast::spread(forecast.ranks, &forecast.room(|host| host.slots / each)), true)
    }

    fn cure(&self, remedy: &Remedy) -> Vec<Assignment> {
        match remedy {
            Remedy::TemporaryDirectory(path) => vec![Assignment::set(TEMPORARY, path)],
            Remedy::IndirectPmi => vec![Assignment::set(DIRECT, "false")],
            Remedy::Forward(_) => vec![Assignment::set(EXPORT, "ALL")],
            _ => Vec::new(),
        }
    }

    fn exports(&self, variable: &str) -> bool {
        exports(self.0.settings, variable)
    }

    fn forward(&self, for_ranks: &[Assignment]) -> Option<Assignment> {
        for_ranks.iter().any(|it| !self.exports(it.name)).then(|| Assignment::set(EXPORT, "ALL"))
    }

    fn options_for(&self, assignment: &Assignment) -> Option<Vec<String>> {
        assignment.value.as_ref().filter(|_| assignment.name == EXPORT).map(|list| vec![format!("--export={list}")])
    }

    fn relays(&self, hosts: &[NodeId], slurm: &SlurmConfig) -> Vec<(NodeId, NodeId, RelayPort)> {
        let Setup { job, settings, facts, .. } = self.0;
        let mut relays = Vec::new();
        match job.placement.pmi_chosen.or(facts.pmi.seen().and_then(|pmi| pmi.default)) {
            // Data goes round a ring and barriers through a tree, by way of slurmd.
            // Whoever gets a message calls its sender.
            Some(PmiKind::Pmix) if hosts.len() > 1 => {
                let ring = hosts.iter().copied().zip(hosts.iter().copied().cycle().skip(1));
                let children = hosts[1..].iter().filter(|_| hosts.len() <= NARROWEST_TREE);
                let is_direct = settings.get(DIRECT).map_or(slurm.connects_directly, |_| settings.is_on(&[DIRECT]));
                for (from, to) in ring.chain(children.flat_map(|&child| [(child, hosts[0]), (hosts[0], child)])) {
                    relays.push((from, to, RelayPort::Slurmd));
                    relays.extend(is_direct.then_some((to, from, RelayPort::StepDaemon)));
                }
            }
            Some(PmiKind::Pmi2) if slurm.srun_ports != PortRange::ANY && slurm.release < PMI2_KEEPS_TO_SRUN_PORTS => {
                let callers = hosts.iter().take(NARROWEST_TREE).filter(|&&host| host != LAUNCH);
                relays.extend(callers.map(|&host| (host, LAUNCH, RelayPort::Srun)));
            }
            _ => {}
        }
        relays.sort_unstable();
        relays.dedup();
        relays
    }
}
