//! The programs and files that a launch needs on each host.

use super::{Plan, settings_files};
use crate::facts::{LAUNCH, ReachedHost, Role};
use crate::launch::search::Search;

pub struct NeededFile {
    pub role: Role,
    /// A path, or a name to be found.
    pub path: String,
    /// How it and its libraries are found, if it is run.
    pub search: Option<Search>,
}

impl Plan<'_> {
    /// `extension` is the library through which the program loads MPI.
    pub fn files(&self, host: ReachedHost, extension: Option<&str>) -> Vec<NeededFile> {
        let (job, is_launch) = (&self.snapshot.job, host.id == LAUNCH);
        let (for_ranks, for_daemon) = self.searches(host);
        let file = |role, path: &str| NeededFile { role, path: path.to_owned(), search: None };
        let program =
            |role, path: &str, search: &Search| NeededFile { search: Some(search.clone()), ..file(role, path) };

        let programs = job.program.iter().chain(&job.other_programs).filter(|_| is_launch || !job.sends_program);
        let mut files = Vec::from_iter(programs.map(|path| program(Role::Program, path, &for_ranks)));
        files.extend(extension.map(|path| program(Role::Extension, path, &for_ranks)));
        if let Some(launcher) = job.launcher().filter(|_| self.launch.flavor.is_some()) {
            let helpers = self.startup.daemon.iter().flat_map(|daemon| &daemon.helpers);
            files.extend(launcher.files.iter().chain(helpers).map(|path| file(Role::MpiFile, path)));
            if let Some(daemon) = self.daemon_program() {
                let beside = (!daemon.contains('/')).then(|| format!("{}/{daemon}", launcher.directory));
                files.push(program(
                    Role::Daemon,
                    beside.as_deref().filter(|_| is_launch).unwrap_or(daemon),
                    &for_daemon,
                ));
                files.extend(beside.filter(|_| !is_launch).map(|path| file(Role::DaemonBesideLauncher, &path)));
            }
        }
        if self.snapshot.nodes.len() > 1 {
            let own = settings_files::read_by_nodes(job, host.machine.variable("HOME").unwrap_or_default());
            files.extend(own.iter().map(|it| file(Role::Settings, &it.path)));
        }
        files
    }

    pub fn daemon_program(&self) -> Option<&str> {
        self.startup.daemon.as_ref()?.program.as_deref()
    }

    /// For the ranks, and for the daemon.
    fn searches(&self, host: ReachedHost) -> (Search, Search) {
        let settings = &self.snapshot.job.settings;
        let (mut for_ranks, mut for_daemon) = (self.startup.search.clone(), Search::default());
        for_daemon.library_path.prepended = for_ranks.library_path.prepended.clone();
        // Local ranks, and everything that a scheduler starts, have the launching shell's environment.
        if host.id == LAUNCH || !self.startup.logins.are_made {
            let inherited = Search::inherited(settings);
            for search in [&mut for_ranks, &mut for_daemon] {
                search.path.forwarded = inherited.path.forwarded.clone();
                search.library_path.forwarded = inherited.library_path.forwarded.clone();
                search.unforwarded = None;
            }
        }
        let folders = settings.program_path.clone().into_iter().chain(for_ranks.path.prepended.take());
        for_ranks.path.prepended = folders.reduce(|first, rest| format!("{first}:{rest}"));
        (for_ranks, for_daemon)
    }
}
