//! The way between version 1 and the live types, where their shapes differ.

use rayon::prelude::*;

use super::facts::Outcome;
use super::{FORMAT_VERSION, FaultIn, Gap, Gaps, Job, Node, Placement, Script, Settings, Snapshot, StarterKind};
use crate::base::mirror::{Mirror, unchanged};
use crate::facts::{DialRun, LauncherFacts, NotTried, Observation, Providers};
use crate::job::LaunchedBy;
use crate::job::declared::Selector;
use crate::{facts, job};

unchanged!(Selector, Providers, [u32; 3]);

fn observation<T>(value: Option<T>, field: &str, gaps: &mut Gaps) -> Observation<T> {
    match (value, gaps.remove(field)) {
        (Some(value), _) => Observation::Seen(value),
        (None, Some(Gap::Failed(how))) => Observation::Failed(how),
        (None, Some(Gap::OutOfTime)) => Observation::NotTried(NotTried::OutOfTime),
        (None, Some(Gap::LeftOut)) => Observation::NotTried(NotTried::LeftOut),
        (None, Some(Gap::Nothing) | None) => Observation::default(),
    }
}

fn list_observation<T>(items: Vec<T>, field: &str, gaps: &mut Gaps) -> Observation<Vec<T>> {
    let was_seen = !items.is_empty() || matches!(gaps.get(field), Some(Gap::Nothing));
    observation(was_seen.then_some(items), field, gaps)
}

fn stored<T, S: Mirror<T>>(observation: Observation<T>, field: &str, gaps: &mut Gaps) -> Option<S> {
    let gap = match observation {
        Observation::Seen(value) => return Some(S::store(value)),
        Observation::Failed(how) => Gap::Failed(how),
        Observation::NotTried(NotTried::OutOfTime) => Gap::OutOfTime,
        Observation::NotTried(NotTried::LeftOut) => Gap::LeftOut,
        Observation::NotTried(NotTried::NotAsked) => return None,
    };
    gaps.insert(field.to_owned(), gap);
    None
}

fn stored_list<T, S: Mirror<T>>(observation: Observation<Vec<T>>, field: &str, gaps: &mut Gaps) -> Vec<S> {
    if observation.seen().is_some_and(Vec::is_empty) {
        gaps.insert(field.to_owned(), Gap::Nothing);
    }
    stored(observation, field, gaps).unwrap_or_default()
}

impl Snapshot {
    /// An older file does not say why a field is empty, but its areas tell which were asked for.
    fn infer_gaps(&mut self) -> Gaps {
        let areas = job::Areas { only: self.areas.only.clone(), skip: self.areas.skip.clone() };
        let gap = |field: &str, asked_by: &[&str], otherwise: Gap| {
            let gap = if self.out_of_time { Gap::OutOfTime } else { otherwise };
            asked_by.iter().any(|area| areas.includes(area)).then(|| (field.to_owned(), gap))
        };
        for node in &mut self.nodes {
            node.gaps.extend(gap("paths", &["paths", "mpi", "system"], Gap::Failed(facts::NO_CHILD.to_owned())));
            node.gaps.extend(gap("dials", &["iface", "ports"], Gap::Nothing));
        }
        [gap("tree_logins", &["ssh"], Gap::Nothing), gap("speeds", &["pingpong"], Gap::Nothing)]
            .into_iter()
            .flatten()
            .collect()
    }
}

/// A file of version 1 holds no rehearsal, so its models decide, as they did when it was saved.
pub fn leave_out_what_it_lacks(snapshot: &mut facts::Snapshot) {
    snapshot.leave_out_rehearsal();
    if matches!(snapshot.launcher.pmi, Observation::Failed(_)) {
        snapshot.launcher.pmi = Observation::NotTried(NotTried::LeftOut);
    }
    // Before RDMA was tried, a host's devices were known only by their names.
    let has_names_only = |machine: &facts::Machine| !machine.fabric.is_empty() && machine.rdma_ports.is_empty();
    for node in snapshot.nodes.iter_mut().filter(|node| node.machine.as_ref().is_some_and(has_names_only)) {
        node.rdma = Observation::NotTried(NotTried::LeftOut);
    }
}

impl Mirror<facts::Snapshot> for Snapshot {
    fn load(mut self) -> facts::Snapshot {
        let mut gaps = self.gaps.take().unwrap_or_else(|| self.infer_gaps());
        let launcher = LauncherFacts {
            build: observation(self.job.settings.build.take().load(), "build", &mut gaps),
            netmod_release: observation(self.job.settings.netmod_release, "netmod_release", &mut gaps),
            pmi: observation(self.job.placement.pmi.take().load(), "pmi", &mut gaps),
            // It is stored as the job's own.
            refusal: Observation::default(),
        };
        facts::Snapshot {
            job: self.job.load(),
            launcher,
            slurm: observation(self.slurm.load(), "slurm", &mut gaps),
            steps: self.steps.load(),
            severities: self.severities.load(),
            tree_logins: list_observation(self.tree_logins.load(), "tree_logins", &mut gaps),
            speeds: list_observation(self.speeds.load(), "speeds", &mut gaps),
            rehearsal: Observation::default(),
            started: self.started,
            seconds: self.seconds,
            out_of_time: self.out_of_time,
            all_pairs: self.all_pairs,
            near_misses: self.near_misses,
            declared: self.declared,
            via: self.via.load(),
            areas: self.areas.load(),
            nodes: self.nodes.into_par_iter().map(Mirror::load).collect(),
            endpoints: self.endpoints.load(),
            accepted: self.accepted.load(),
            scope: self.scope.load(),
            unread_files: self.unread_files.load(),
            most_out_of_service: self.most_out_of_service,
            earlier_links: self.earlier_links.load(),
        }
    }

    fn store(live: facts::Snapshot) -> Self {
        let (mut job, mut gaps) = (Job::store(live.job), Gaps::new());
        let LauncherFacts { build, netmod_release, pmi, refusal } = live.launcher;
        job.settings.build = stored(build, "build", &mut gaps);
        job.settings.netmod_release = stored(netmod_release, "netmod_release", &mut gaps);
        job.placement.pmi = stored(pmi, "pmi", &mut gaps);
        job.refusal = job.refusal.or(Mirror::store(refusal.into_seen().flatten()));
        Self {
            format_version: FORMAT_VERSION,
            job,
            tree_logins: stored_list(live.tree_logins, "tree_logins", &mut gaps),
            speeds: stored_list(live.speeds, "speeds", &mut gaps),
            slurm: stored(live.slurm, "slurm", &mut gaps),
            gaps: Some(gaps),
            steps: Mirror::store(live.steps),
            severities: Mirror::store(live.severities),
            started: live.started,
            seconds: live.seconds,
            out_of_time: live.out_of_time,
            all_pairs: live.all_pairs,
            near_misses: live.near_misses,
            declared: live.declared,
            via: Mirror::store(live.via),
            areas: Mirror::store(live.areas),
            nodes: Mirror::store(live.nodes),
            endpoints: Mirror::store(live.endpoints),
            accepted: Mirror::store(live.accepted),
            scope: Mirror::store(live.scope),
            unread_files: Mirror::store(live.unread_files),
            most_out_of_service: live.most_out_of_service,
            earlier_links: Mirror::store(live.earlier_links),
        }
    }
}

impl Mirror<job::Job> for Job {
    fn load(self) -> job::Job {
        let launched_by = match (self.placement.starter, self.torch.load()) {
            (Some(StarterKind::Mpirun), _) => LaunchedBy::Mpirun,
            (Some(StarterKind::Srun), torch) => LaunchedBy::Srun(torch),
            (_, Some(torch)) => LaunchedBy::EachHost(torch),
            (_, None) => self.unknown_launcher.map_or(LaunchedBy::Unstated, LaunchedBy::Unknown),
        };
        job::Job {
            unstored: job::Unstored::default(),
            outlook: job::Outlook::default(),
            script: self.script.load(),
            doubts: self.doubts.load(),
            rank: self.rank.load(),
            launched_by,
            out_of_service: self.out_of_service,
            partition: self.partition.load(),
            program: self.program,
            other_programs: self.other_programs,
            sends_program: self.sends_program,
            sends_files: self.sends_files,
            lacks_hosts: self.lacks_hosts,
            ranks: self.ranks,
            working_directory: self.working_directory,
            demands_directory: self.demands_directory,
            paths: self.paths,
            hosts: self.hosts.load(),
            allocation: self.allocation.load(),
            mpi: self.mpi.load(),
            settings: self.settings.load(),
            refusal: self.refusal.load(),
            placement: self.placement.load(),
            ports: self.ports.load(),
        }
    }

    fn store(live: job::Job) -> Self {
        let starter = match live.launched_by {
            LaunchedBy::Mpirun => Some(StarterKind::Mpirun),
            LaunchedBy::Srun(_) => Some(StarterKind::Srun),
            LaunchedBy::EachHost(_) => Some(StarterKind::EachHost),
            LaunchedBy::Unstated | LaunchedBy::Unknown(_) => None,
        };
        Self {
            script: Mirror::store(live.script),
            doubts: Mirror::store(live.doubts),
            rank: Mirror::store(live.rank),
            torch: Mirror::store(live.launched_by.torch_launcher()),
            out_of_service: live.out_of_service,
            partition: Mirror::store(live.partition),
            program: live.program,
            other_programs: live.other_programs,
            sends_program: live.sends_program,
            sends_files: live.sends_files,
            unknown_launcher: live.launched_by.unknown_name().map(str::to_owned),
            lacks_hosts: live.lacks_hosts,
            ranks: live.ranks,
            working_directory: live.working_directory,
            demands_directory: live.demands_directory,
            paths: live.paths,
            hosts: Mirror::store(live.hosts),
            allocation: Mirror::store(live.allocation),
            mpi: Mirror::store(live.mpi),
            settings: Mirror::store(live.settings),
            refusal: Mirror::store(live.refusal),
            placement: Placement { starter, ..Mirror::store(live.placement) },
            ports: Mirror::store(live.ports),
        }
    }
}

impl Mirror<job::Script> for Script {
    fn load(self) -> job::Script {
        let older = self.fault.map(|fault| FaultIn { script: self.path.clone(), fault });
        job::Script {
            path: self.path,
            launch_line: self.launch_line.load(),
            faults: older.into_iter().chain(self.faults).map(Mirror::load).collect(),
            batch: self.batch.load(),
        }
    }

    fn store(live: job::Script) -> Self {
        Self {
            path: live.path,
            launch_line: Mirror::store(live.launch_line),
            fault: None,
            faults: Mirror::store(live.faults),
            batch: Mirror::store(live.batch),
        }
    }
}

impl Mirror<job::Settings> for Settings {
    fn load(self) -> job::Settings {
        // A question mark stands for the part of an option of torchrun's that was not known.
        let open = self.values.iter().filter(|(name, it)| name.starts_with("PET_") && it.value.contains('?'));
        job::Settings {
            open: open.map(|(name, _)| name.clone()).collect(),
            values: self.values.load(),
            forwarded: self.forwarded,
            prefix: self.prefix,
            program_path: self.program_path,
            login_shell: self.login_shell,
            provider_lister: self.provider_lister,
            ucx_info: self.ucx_info,
            libfabric_folder: self.libfabric_folder,
            netmods: self.netmods,
            cured: Vec::new(),
        }
    }

    fn store(live: job::Settings) -> Self {
        Self {
            values: Mirror::store(live.without_secrets()),
            netmod_release: None,
            build: None,
            forwarded: live.forwarded,
            prefix: live.prefix,
            program_path: live.program_path,
            login_shell: live.login_shell,
            provider_lister: live.provider_lister,
            ucx_info: live.ucx_info,
            libfabric_folder: live.libfabric_folder,
            netmods: live.netmods,
        }
    }
}

impl Mirror<job::Placement> for Placement {
    fn load(self) -> job::Placement {
        job::Placement {
            threads: self.threads,
            reserves_threads: self.reserves_threads,
            ranks_per_host: self.ranks_per_host,
            ranks_per_socket: self.ranks_per_socket,
            fewest_hosts: self.fewest_hosts,
            spares_launch_host: self.spares_launch_host,
            highest_cpu: self.highest_cpu,
            highest_cpus_by_rank: self.highest_cpus_by_rank,
            oversubscribe: self.oversubscribe,
            hardware_threads: self.hardware_threads,
            allocated_cpus: self.allocated_cpus,
            hosts_given: self.hosts_given.load(),
            mapping: self.mapping.load(),
            binding: self.binding.load(),
            rankfile: self.rankfile.load(),
            rankfile_option: self.rankfile_option.load(),
            pmi_chosen: self.pmi_chosen.load(),
        }
    }

    fn store(live: job::Placement) -> Self {
        Self {
            pmi: None,
            threads: live.threads,
            reserves_threads: live.reserves_threads,
            ranks_per_host: live.ranks_per_host,
            ranks_per_socket: live.ranks_per_socket,
            fewest_hosts: live.fewest_hosts,
            spares_launch_host: live.spares_launch_host,
            highest_cpu: live.highest_cpu,
            highest_cpus_by_rank: live.highest_cpus_by_rank,
            oversubscribe: live.oversubscribe,
            hardware_threads: live.hardware_threads,
            allocated_cpus: live.allocated_cpus,
            starter: None,
            hosts_given: Mirror::store(live.hosts_given),
            mapping: Mirror::store(live.mapping),
            binding: Mirror::store(live.binding),
            rankfile: Mirror::store(live.rankfile),
            rankfile_option: Mirror::store(live.rankfile_option),
            pmi_chosen: Mirror::store(live.pmi_chosen),
        }
    }
}

impl Mirror<facts::Node> for Node {
    fn load(mut self) -> facts::Node {
        let providers = (self.lacks_libfabric || !self.providers.is_empty())
            .then_some(Providers { by_list: self.providers, is_empty: self.lacks_libfabric });
        let python = observation(self.python.load(), "python", &mut self.gaps);
        facts::Node {
            names: observation(self.names.load(), "names", &mut self.gaps),
            mpi_version: observation(self.mpi_version.load(), "mpi_version", &mut self.gaps),
            ucx_has_rdma: observation(self.ucx_has_rdma.load(), "ucx_has_rdma", &mut self.gaps),
            rdma: observation(self.rdma.load(), "rdma", &mut self.gaps),
            file_settings: observation(self.file_settings.load(), "file_settings", &mut self.gaps),
            topology: observation(self.topology.load(), "topology", &mut self.gaps),
            python_cannot_start: super::rank::cannot_start(&python),
            python,
            container: observation(self.container.load(), "container", &mut self.gaps),
            slurm: self.slurm.load(),
            paths: list_observation(self.paths.load(), "paths", &mut self.gaps),
            listeners: list_observation(self.listeners.load(), "listeners", &mut self.gaps),
            dials: list_observation(self.dials.load(), "dials", &mut self.gaps),
            providers: observation(providers, "providers", &mut self.gaps),
            name: self.name,
            listed: self.listed,
            clock_skew: self.clock_skew,
            login: self.login.load(),
            short_name_login: self.short_name_login.load(),
            machine: self.machine.load(),
            readings: self.readings.load(),
        }
    }

    fn store(live: facts::Node) -> Self {
        let mut gaps = Gaps::new();
        let providers: Providers = stored(live.providers, "providers", &mut gaps).unwrap_or_default();
        Self {
            names: stored(live.names, "names", &mut gaps),
            mpi_version: stored(live.mpi_version, "mpi_version", &mut gaps),
            ucx_has_rdma: stored(live.ucx_has_rdma, "ucx_has_rdma", &mut gaps),
            rdma: stored(live.rdma, "rdma", &mut gaps),
            file_settings: stored(live.file_settings, "file_settings", &mut gaps),
            topology: stored(live.topology, "topology", &mut gaps),
            python: stored(live.python, "python", &mut gaps),
            container: stored(live.container, "container", &mut gaps),
            slurm: Mirror::store(live.slurm),
            paths: stored_list(live.paths, "paths", &mut gaps),
            listeners: stored_list(live.listeners, "listeners", &mut gaps),
            dials: stored_list(live.dials, "dials", &mut gaps),
            providers: providers.by_list,
            lacks_libfabric: providers.is_empty,
            gaps,
            name: live.name,
            listed: live.listed,
            clock_skew: live.clock_skew,
            login: Mirror::store(live.login),
            short_name_login: Mirror::store(live.short_name_login),
            machine: Mirror::store(live.machine),
            readings: Mirror::store(live.readings),
        }
    }
}

impl Mirror<DialRun> for (u32, u32, Outcome) {
    fn load(self) -> DialRun {
        DialRun(self.0, self.1, self.2.load())
    }

    fn store(DialRun(first, last, outcome): DialRun) -> Self {
        (first, last, Outcome::store(outcome))
    }
}
