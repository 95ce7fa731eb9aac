//! Whether the ranks fit the hosts, and land where they were meant to.

mod pmi;
mod rankfile;
pub mod request;

use crate::base::shell::ShellChange;
use crate::base::text::{count, shorten};
use crate::facts::{LAUNCH, Probe};
use crate::job::{HostsGiven, Severity};
use crate::launch::PlacementRules;
use crate::launch::forecast::{Forecast, RankHost};
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule, more_room};

/// A launcher stops at its first refusal, and what it would have done after that is not known.
const REFUSALS: &[Code] = &[Code::PlacementRankfile, Code::PlacementTooFewSlots, Code::PlacementBinding];

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::PlacementTooFewSlots], too_few_hosts).for_whole_job(),
    Rule::one(&[Code::PlacementTooFewSlots], |cluster| Layout::of(cluster).ok()?.too_few_slots())
        .needs(&[Probe::Cores])
        .explained_by(&[Code::PlacementRankfile, Code::PlacementTooFewSlots])
        .for_whole_job(),
    Rule::one(&[Code::PlacementBinding], |cluster| Layout::of(cluster).ok()?.absent_cpus())
        .needs(&[Probe::Cores])
        .explained_by(&[Code::PlacementRankfile, Code::PlacementTooFewSlots])
        .for_whole_job(),
    Rule::one(&[Code::PlacementBinding], |cluster| Layout::of(cluster).ok()?.unbindable())
        .needs(&[Probe::Cores])
        .explained_by(&[Code::PlacementRankfile, Code::PlacementTooFewSlots, Code::PlacementBinding])
        .for_whole_job(),
    Rule::one(&[Code::PlacementCountsIgnored], |cluster| Layout::of(cluster).ok()?.counts_ignored())
        .needs(&[Probe::Cores])
        .explained_by(REFUSALS),
    Rule::one(&[Code::PlacementRankOrder], |cluster| Layout::of(cluster).ok()?.rank_order())
        .needs(&[Probe::Cores])
        .explained_by(REFUSALS),
    Rule::one(&[Code::PlacementOversubscribed], |cluster| Layout::of(cluster).ok()?.oversubscribed())
        .needs(&[Probe::Cores])
        .explained_by(REFUSALS),
    Rule::one(&[Code::PlacementIdleHosts], |cluster| Layout::of(cluster).ok()?.idle_hosts())
        .needs(&[Probe::Cores])
        .explained_by(REFUSALS),
];

pub const ALL_RULES: &[&[Rule]] = &[pmi::RULES, rankfile::RULES, RULES];

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let layout = Layout::of(cluster)?;
    let Forecast { ranks, threads, hosts, is_exact, .. } = layout.forecast;
    let each = if *threads > 1 { format!(" of {threads} threads") } else { String::new() };
    let is_known = *is_exact && cluster.snapshot.job.flavor().is_some();
    let spread = if is_known && hosts.len() > 1 {
        format!("; ranks on each host: {}", layout.spread(|host| host.ranks))
    } else {
        String::new()
    };
    let cpus = count(hosts.iter().map(capacity).sum::<u64>() as usize, "CPU");
    Ok(format!("{}{each} on {cpus}{spread}", count(*ranks as usize, "rank")))
}

fn too_few_hosts(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let held = job.allocation.as_ref()?.hosts.len();
    // srun lowers the number of hosts to that of the ranks.
    let asked = job.placement.fewest_hosts?.min(job.ranks.unwrap_or(u32::MAX));
    let summary = format!("srun is asked for {asked} hosts, but the allocation holds {held}");
    let finding = Finding::new(Severity::Error, Code::PlacementTooFewSlots, summary).effect("srun refuses to start");
    (asked as usize > held).then(|| finding.fix(Fix::advice("lower `-N`, or ask for a larger allocation")))
}

/// Inside an allocation the scheduler has the last word on what a host can bear.
fn capacity(host: &RankHost) -> u64 {
    let real = host.topology.usable_cpus();
    host.share.map_or(real, |share| share.cpus.unwrap_or(real.max(share.tasks.unwrap_or(0)))).into()
}

struct Layout<'a> {
    cluster: &'a Cluster<'a>,
    forecast: &'a Forecast<'a>,
    rules: &'a PlacementRules,
}

impl<'a> Layout<'a> {
    /// The error says what is not known.
    fn of(cluster: &'a Cluster<'a>) -> Result<Self, &'static str> {
        let forecast = cluster.plan.forecast.as_ref().map_err(|reason| *reason)?;
        Ok(Self { cluster, forecast, rules: &cluster.plan.startup.placement })
    }

    /// A figure for each host, with long runs folded.
    fn spread(&self, of: impl Fn(&RankHost) -> u64) -> String {
        let counts: Vec<u64> = self.forecast.hosts.iter().map(of).collect();
        let run = |run: &[u64]| match run.len() {
            ..=4 => run.iter().map(u64::to_string).collect::<Vec<_>>().join(", "),
            hosts => format!("{} on each of {hosts} hosts", run[0]),
        };
        shorten(&counts.chunk_by(|one, next| one == next).map(run).collect::<Vec<_>>().join(", "), 120)
    }

    fn about(
        &self,
        severity: Severity,
        code: Code,
        summary: &str,
        seen: impl Fn(&RankHost) -> Option<String>,
    ) -> Option<Finding> {
        let seen = self.forecast.hosts.iter().filter_map(|it| Some((it.node, seen(it)?)));
        self.cluster.about(severity, code, |hosts| naming!(hosts, "{summary} {hosts}"), seen)
    }

    fn absent_cpus(&self) -> Option<Finding> {
        let by_rank = &self.rules.checked_cpus;
        let finding =
            self.about(Severity::Error, Code::PlacementBinding, "the line names a CPU that is absent on", |host| {
                let highest = by_rank.iter().take(host.ranks as usize).max()?;
                let cpus: usize = host.topology.cores.iter().map(|core| core.cpus.len()).sum();
                (cpus <= *highest as usize)
                    .then(|| format!("no CPU {highest}: it has {}, numbered from 0", count(cpus, "CPU")))
            })?;
        Some(
            finding
                .effect("mpirun stops, often without a word")
                .fix(Fix::advice("shorten the list of CPUs on the launch line")),
        )
    }

    fn too_few_slots(&self) -> Option<Finding> {
        let (job, forecast) = (&self.cluster.snapshot.job, self.forecast);
        let placement = &job.placement;
        let limit = self.rules.slot_limit.as_ref().filter(|_| !placement.oversubscribe)?;
        let (host_count, ranks) = (forecast.hosts.len() as u64, count(forecast.ranks as usize, "rank"));
        let each = if limit.counts_threads { forecast.threads } else { 1 };
        let room = forecast.hosts.iter().map(|host| host.slots / each).sum::<u64>();
        let has_rankfile = placement.rankfile.is_some() && self.rules.rankfile.is_some();
        let overfull = |host: &RankHost| {
            (host.ranks > host.slots / each)
                .then(|| format!("{} for {}", count(host.ranks as usize, "rank"), count(host.slots as usize, "slot")))
        };
        let whole = |summary: String| Finding::new(Severity::Error, Code::PlacementTooFewSlots, summary);
        let finding = match forecast.per_host {
            _ if has_rankfile && limit.yields_to_rankfile => return None,
            Some(per_host) if forecast.ranks > per_host * host_count && limit.is_per_host => {
                whole(format!("{ranks} do not fit on {} at {per_host} each", count(host_count as usize, "host")))
            }
            per_host if has_rankfile || (per_host.is_some() && limit.is_per_host) => {
                self.about(Severity::Error, Code::PlacementTooFewSlots, "there are too few slots on", overfull)?
            }
            _ if forecast.ranks > room => {
                let need = if each > 1 { format!("; each rank needs {each} on one host") } else { String::new() };
                whole(format!("you asked for {ranks}, but the hosts have room for {room}")).seen(format!(
                    "{} on each host: {}{need}",
                    limit.unit,
                    self.spread(|host| host.slots)
                ))
            }
            _ => return None,
        };
        let is_bare = forecast.hosts.iter().any(|host| host.written.is_none() && host.share.is_none());
        let rule = match placement.hosts_given {
            HostsGiven::List => "with --host, a name with no `:N` has one slot",
            _ => "a host with no `slots=` has one for each core",
        };
        let wanted: Vec<u32> = match has_rankfile || forecast.per_host.is_some() {
            true => forecast.hosts.iter().map(|host| host.ranks as u32).collect(),
            false => vec![forecast.ranks.div_ceil(host_count) as u32; host_count as usize],
        };
        let finding = finding.seen_all(is_bare.then(|| rule.to_owned())).effect(limit.symptom);
        // Slurm would queue for ever a request that no node can meet.
        let cpus = |host: &RankHost| host.topology.cores.iter().map(|core| core.cpus.len() as u32).sum();
        let cpus = forecast.hosts.iter().map(cpus).max().unwrap_or(u32::MAX);
        let fits = wanted.iter().all(|ranks| ranks.saturating_mul(placement.threads.unwrap_or(1)) <= cpus);
        let room = match fits || job.allocation.is_none() {
            true => more_room(job, &wanted, placement.threads),
            false => Fix::advice(format!(
                "start fewer ranks, or ask for more nodes; these have {} at most",
                count(cpus as usize, "CPU")
            )),
        };
        Some(finding.fix(room).fix(Fix::advice(format!("or, to share cores on purpose, add {}", limit.waiver))))
    }

    fn unbindable(&self) -> Option<Finding> {
        let (placement, forecast) = (&self.cluster.snapshot.job.placement, self.forecast);
        if !(self.rules.binds_to_cores && forecast.is_exact) || placement.rankfile.is_some() || placement.oversubscribe
        {
            return None;
        }
        let each = if placement.reserves_threads { forecast.threads } else { 1 };
        let short = |host: &RankHost| {
            (host.ranks * each > host.cores)
                .then(|| format!("{} would be bound, of {}", count((host.ranks * each) as usize, "core"), host.cores))
        };
        let fix = match placement.reserves_threads {
            true => "ask for fewer ranks or a smaller PE, or have `clustercheck place --threads` lay them out",
            false => "ask for no more ranks than there are cores, or add `--bind-to none`",
        };
        let finding =
            self.about(Severity::Error, Code::PlacementBinding, "there are too few cores to bind the ranks on", short)?;
        Some(finding.effect("mpirun stops, saying that it would bind more processes than CPUs").fix(Fix::advice(fix)))
    }

    fn counts_ignored(&self) -> Option<Finding> {
        let (snapshot, hosts) = (self.cluster.snapshot, &self.forecast.hosts);
        let per_host = snapshot.job.placement.ranks_per_host.map(u64::from);
        let (summary, fix) = match per_host {
            Some(per_host) if self.rules.ignores_ranks_per_host && hosts.iter().any(|it| it.slots != per_host) => {
                let fix = match snapshot.job.placement.hosts_given {
                    HostsGiven::Machinefile => {
                        Fix::advice("name the file with -f, or write the counts in it as `host:N`")
                    }
                    _ => {
                        let variable = ("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT".to_owned(), Some("0".to_owned()));
                        Fix::changing("let it overrule the scheduler", ShellChange::Variables(vec![variable]))
                    }
                };
                ("Intel MPI ignores -ppn here", fix)
            }
            None if self.rules.ignores_counts
                && hosts.iter().any(|it| it.written.is_some_and(|written| it.slots != u64::from(written))) =>
            {
                (
                    "Intel MPI ignores the counts in this host list",
                    Fix::advice("give the hosts in a file, with -machinefile"),
                )
            }
            _ => return None,
        };
        let finding = Finding::new(Severity::Warning, Code::PlacementCountsIgnored, summary)
            .seen(format!("the number of ranks on each host would be {}", self.spread(|host| host.ranks)))
            .effect("the job runs, with other counts than were meant and no message");
        Some(finding.fix(fix))
    }

    /// It matters only where the counts show that the order was meant.
    fn rank_order(&self) -> Option<Finding> {
        let hosts = &self.forecast.hosts;
        let launch = hosts.iter().skip(1).find(|host| host.node == LAUNCH)?;
        let is_meant = hosts[0].written.is_some() && launch.written.is_some() && hosts[0].written != launch.written;

        (self.rules.starts_at_launch_host && is_meant && self.forecast.is_exact).then(|| {
            let (here, first) = (self.cluster.name(LAUNCH), self.cluster.name(hosts[0].node));
            self.cluster
                .finding(
                    Severity::Warning,
                    Code::PlacementRankOrder,
                    format!("rank 0 would run on {here}, not on {first}"),
                    &[LAUNCH],
                )
                .seen("Open MPI starts with the host that mpirun runs on, wherever it is listed")
                .effect("each host gets its count, but not the ranks that the order suggests")
                .fix(Fix::advice(format!("launch from {first}, or have `clustercheck place` write a rankfile")))
        })
    }

    fn oversubscribed(&self) -> Option<Finding> {
        let Forecast { ranks, threads, hosts, is_exact, .. } = self.forecast;
        let code = Code::PlacementOversubscribed;
        let load = |ranks: u64, cpus: u64| {
            let each = if *threads > 1 { format!(" × {threads} threads") } else { String::new() };
            (ranks * threads > cpus)
                .then(|| format!("{}{each} on {}", count(ranks as usize, "rank"), count(cpus as usize, "CPU")))
        };
        let real = |host: &RankHost| u64::from(host.topology.usable_cpus());
        let alarm = match is_exact {
            true => {
                self.about(Severity::Warning, code, "the ranks would share CPUs on", |it| load(it.ranks, capacity(it)))
            }
            false => load(*ranks, hosts.iter().map(capacity).sum())
                .map(|seen| Finding::new(Severity::Warning, code, "the ranks would share CPUs").seen(seen)),
        };
        let Some(alarm) = alarm else {
            let spare = |it: &RankHost| {
                (it.slots > real(it)).then(|| format!("{} slots on {}", it.slots, count(real(it) as usize, "CPU")))
            };
            let note = self.about(Severity::Note, code, "there are more slots than CPUs on", spare)?;
            return Some(note.effect("ranks that fill those slots take turns"));
        };
        let alarm = alarm
            .effect("the job runs, many times more slowly, since a rank that waits for a message keeps its CPU")
            .fix(Fix::advice(
                "ask for fewer ranks or threads, or spread the ranks with `clustercheck place --layout cores`",
            ));
        Some(alarm.or_note(!self.cluster.snapshot.job.placement.oversubscribe, "you have asked for this"))
    }

    fn idle_hosts(&self) -> Option<Finding> {
        let is_exact = self.forecast.is_exact;
        let idle = |host: &RankHost| {
            (is_exact && host.ranks == 0 && host.share.is_some())
                .then(|| format!("{} allocated", count(capacity(host) as usize, "CPU")))
        };
        let finding = self.about(Severity::Warning, Code::PlacementIdleHosts, "no rank would run on", idle)?;
        let spread = format!("clustercheck place -n {} --layout even -o ranks -- PROGRAM", self.forecast.ranks);
        let finding = finding
            .seen(format!("the number of ranks on each host would be {}", self.spread(|host| host.ranks)))
            .effect("the job is charged for hosts that it does not use, and some sites stop such jobs")
            .fix(Fix::advice("ask the scheduler for fewer nodes, or start more ranks"));
        let can_spread = self.forecast.ranks >= self.forecast.hosts.len() as u64;
        Some(finding.fixes(can_spread.then(|| Fix::run("or spread the ranks", spread).with_placeholder())))
    }
}
