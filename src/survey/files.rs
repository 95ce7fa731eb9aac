//! Looking at the job's directories, its program and MPI's daemon on every host.

use std::time::Duration;

use super::{Survey, settings_files};
use crate::agent::command::RunAll;
use crate::agent::listen::random;
use crate::agent::paths::{Inspect, Query};
use crate::agent::token::{RemoveTokens, Token};
use crate::base::text::hex;
use crate::facts::{Cause, LAUNCH, NodeId, PathProbe, ReachedHost, Role};
use crate::job::{Flavor, StarterKind, Version};
use crate::launch::installation;
use crate::launch::search::{Search, SearchPath};

/// Long enough for an automount.
pub(super) const PATH_TIMEOUT: Duration = Duration::from_secs(4);

/// The usual places first. The rest are somewhere to move to if that one is unusable.
const TEMPORARY_DIRECTORIES: [&str; 2] = ["/tmp", "/var/tmp"];

impl Survey {
    pub(super) fn inspect_files(&mut self) {
        let job = &self.snapshot.job;
        let extension =
            job.program.as_ref().and_then(|it| installation::mpi4py_extension(it, job.flavor().map(Flavor::family)));
        self.inspect_everywhere(extension.as_deref());
        if self.learn_of_default_prefix() {
            self.inspect_everywhere(extension.as_deref());
        }
        self.read_settings_files();
        self.compare_copies();
        self.ask_mpi_versions();
    }

    pub(super) fn inspect(&mut self, questions: Vec<(NodeId, Vec<Query>)>) -> Vec<(NodeId, Vec<PathProbe>)> {
        let (working_directory, limit) =
            (self.snapshot.job.working_directory.clone(), PATH_TIMEOUT.mul_f64(self.pace()));
        let questions = questions
            .into_iter()
            .map(|(node, queries)| (node, Inspect { queries, working_directory: working_directory.clone(), limit }));
        self.ask("looking at files", questions).into_iter().filter_map(|(node, probes)| Some((node, probes?))).collect()
    }

    /// The launch host goes first, to write the tokens that the others look for.
    fn inspect_everywhere(&mut self, extension: Option<&str>) {
        let token = hex(&random::<8>());
        let has_remotes = self.snapshot.remotes().next().is_some();
        for at_launch in [true, false] {
            let hosts = self.snapshot.all_reached().filter(|host| (host.id == LAUNCH) == at_launch);
            let questions =
                hosts.map(|host| (host.id, self.queries(host, extension, has_remotes.then_some(&token)))).collect();
            for (node, probes) in self.inspect(questions) {
                self.snapshot.nodes[node].paths = probes;
            }
        }
        self.ask_one(LAUNCH, RemoveTokens);
    }

    fn queries(&self, host: ReachedHost, extension: Option<&str>, token: Option<&str>) -> Vec<Query> {
        let (job, launch) = (&self.snapshot.job, &self.snapshot.nodes[LAUNCH]);
        let is_launch = host.id == LAUNCH;
        let original = |role, path: &str| launch.probe_at(role, path).filter(|_| !is_launch);
        let shared = |role, path: &str| {
            let has_token =
                original(role, path).and_then(PathProbe::directory).is_some_and(|it| it.has_token.is_some());
            let token = token
                .map(str::to_owned)
                .and_then(|it| if is_launch { Some(Token::Write(it)) } else { has_token.then_some(Token::Seek(it)) });
            Query { token, ..Query::new(role, path) }
        };
        let program = |role, path: &str, search: Search| Query { search: Some(search), ..Query::new(role, path) };

        let mut queries = vec![shared(Role::WorkingDirectory, &job.working_directory)];
        queries.extend(host.machine.variable("HOME").map(|home| shared(Role::Home, home)));
        queries.extend(job.paths.iter().map(|path| shared(Role::Extra, path)));

        // Local ranks, and everything that a scheduler starts, have the launching shell's environment.
        let forwarded = |name| SearchPath { prepended: None, forwarded: job.settings.get(name).map(str::to_owned) };
        let inherited =
            Search { path: forwarded("PATH"), library_path: forwarded("LD_LIBRARY_PATH"), ..Search::default() };
        let inherits = is_launch || job.is_scheduler_launched();
        let model = job.model();
        let mut for_ranks = model.as_ref().map_or_else(|| inherited.clone(), |model| model.rank_search(job.launcher()));
        for_ranks.in_working_directory |= job.placement.starter == Some(StarterKind::Srun);
        let mut for_daemon = Search::default();
        for_daemon.library_path.prepended = for_ranks.library_path.prepended.clone();
        for search in [&mut for_ranks, &mut for_daemon].into_iter().filter(|_| inherits) {
            search.path.forwarded = inherited.path.forwarded.clone();
            search.library_path.forwarded = inherited.library_path.forwarded.clone();
            search.unforwarded = None;
        }
        let folders = job.settings.program_path.clone().into_iter().chain(for_ranks.path.prepended.take());
        for_ranks.path.prepended = folders.reduce(|first, rest| format!("{first}:{rest}"));
        let programs = job.program.iter().chain(&job.other_programs).filter(|_| is_launch || !job.sends_program);
        queries.extend(programs.map(|path| program(Role::Program, path, for_ranks.clone())));
        queries.extend(extension.map(|path| program(Role::Extension, path, for_ranks.clone())));
        if let (Some(model), Some(launcher)) = (&model, job.launcher()) {
            queries.extend(model.files(launcher).into_iter().map(|path| Query::new(Role::MpiFile, path)));
            let daemon = model.daemon(launcher);
            let beside = (!daemon.contains('/')).then(|| format!("{}/{daemon}", launcher.directory));
            queries.push(program(Role::Daemon, beside.as_ref().filter(|_| is_launch).unwrap_or(&daemon), for_daemon));
            queries.extend(beside.filter(|_| !is_launch).map(|path| Query::new(Role::DaemonBesideLauncher, path)));
        }

        let files = settings_files::on(job, host).into_iter().filter(|_| self.snapshot.nodes.len() > 1);
        queries.extend(files.map(|file| Query::new(Role::Settings, file.path)));

        let chosen = job.models().into_iter().filter_map(|model| job.temporary(&*model, host.machine));
        let chosen = chosen.flat_map(|it| [it.base].into_iter().chain(it.session));
        let mut temporary: Vec<String> = chosen.chain(TEMPORARY_DIRECTORIES.map(String::from)).collect();
        temporary.sort();
        temporary.dedup();
        queries.extend(temporary.into_iter().map(|path| Query::new(Role::Temporary, path)));
        queries.push(Query::new(Role::SharedMemory, "/dev/shm"));

        let is_refusal = |cause| matches!(cause, Cause::KeyRefused | Cause::PasswordWanted);
        if let Some(home) = host.machine.variable("HOME").filter(|_| is_launch)
            && self.snapshot.nodes.iter().filter_map(|node| node.login.as_ref()?.cause()).any(is_refusal)
        {
            let files = ["", "/authorized_keys", "/id_ed25519", "/id_ecdsa", "/id_rsa"];
            queries.extend(files.map(|file| Query::new(Role::Ssh, format!("{home}/.ssh{file}"))));
        }
        for query in &mut queries {
            let original = if query.role == Role::Daemon {
                launch.probe(Role::Daemon).filter(|_| !is_launch)
            } else {
                original(query.role, &query.path)
            };
            query.original = original.and_then(PathProbe::file).map(|file| file.stamp);
        }
        queries
    }

    /// Open MPI 4 may be built to tell remote hosts where it lives. Returns whether that has just come to light.
    fn learn_of_default_prefix(&mut self) -> bool {
        let original = self.snapshot.nodes[LAUNCH].probe(Role::Daemon).and_then(PathProbe::entry);
        let is_amiss = |host: ReachedHost| {
            let daemon = host.node.probe(Role::Daemon).and_then(PathProbe::entry);
            let lacks_libraries =
                host.node.paths.iter().filter_map(PathProbe::libraries).any(|it| !it.missing.is_empty());
            lacks_libraries || daemon.map(|it| &it.real_path) != original.map(|it| &it.real_path)
        };
        let is_unknown =
            self.snapshot.job.settings.build.is_none() && self.snapshot.job.flavor() == Some(Flavor::OpenMpi4);
        is_unknown
            && self.snapshot.remotes().any(is_amiss)
            && self.learn_build_options().is_some_and(|it| it.prefix_by_default)
    }

    /// Only where the files differ: versions tell a harmless rebuild from another release.
    fn ask_mpi_versions(&mut self) {
        let (Some(launcher), Some(original)) =
            (self.snapshot.job.launcher(), self.snapshot.nodes[LAUNCH].probe(Role::Daemon).and_then(PathProbe::file))
        else {
            return;
        };
        let name = launcher.path.rsplit('/').next().unwrap_or("mpirun");
        let limit = PATH_TIMEOUT.mul_f64(self.pace());
        let questions: Vec<(NodeId, RunAll)> = (self.snapshot.remotes())
            .filter_map(|host| {
                let daemon = host.node.probe(Role::Daemon)?;
                let directory = match daemon.entry() {
                    Some(_)
                        if daemon.file().is_some_and(|it| it.is_same_as(original) && it.has_same_mpi_as(original)) =>
                    {
                        return None;
                    }
                    Some(entry) => entry.real_path.rsplit_once('/')?.0,
                    None if matches!(daemon.state, crate::facts::PathState::Missing { .. }) => &launcher.directory,
                    None => return None,
                };
                Some((
                    host.id,
                    RunAll { commands: vec![vec![format!("{directory}/{name}"), "--version".to_owned()]], limit },
                ))
            })
            .collect();
        for (node, outputs) in self.ask("comparing MPIs", questions) {
            self.snapshot.nodes[node].mpi_version = outputs.iter().find_map(|it| Version::parse(&it.stdout));
        }
    }
}
