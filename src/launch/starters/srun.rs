//! Slurm's `srun`. slurmd starts each rank itself, so there is no login, no daemon of the MPI's, and no call home.

use super::Starter;
use crate::facts::{Machine, ReachedHost};
use crate::job::Assignment;
use crate::launch::forecast::{Forecast, RankHost};
use crate::launch::search::Search;
use crate::launch::{Ipv6, Logins, PlacementRules, Remedy, Setup, SlotLimit, Startup, Temporary, forecast};

const TEMPORARY: &str = "SLURM_PMIX_TMPDIR";

pub struct Srun<'a>(pub Setup<'a>);

impl Starter for Srun<'_> {
    fn startup(&self) -> Startup {
        let Setup { job, settings, .. } = self.0;
        let placement = PlacementRules {
            is_open_because: job.placement.allocated_cpus.is_empty().then_some("srun has yet to choose the hosts"),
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
            search: Search { in_working_directory: true, ..Search::inherited(settings) },
            placement,
            dialect: None,
            chooses_hosts: true,
            needs_launch_host_allocated: true,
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
            _ => Vec::new(),
        }
    }
}
