//! What follows `--`, read as the launcher in use would read it.

pub mod applications;
pub mod command;
mod exported;
mod found;
mod mpi_in_use;
mod named_files;
pub mod options;
mod placement;
pub mod refusal;
pub mod scripts;
mod site;
mod step;
pub mod streams;
pub mod torch;
mod torch_mistakes;
mod values;

use std::path::{Path, PathBuf};

use anyhow::Result;

use self::command::Wrapped;
use self::exported::{keep_exported, search_paths};
use self::mpi_in_use::{find_mpi, mpi_of_libraries};
use self::options::{LaunchLine, Syntax};
use self::scripts::Found;
use super::contexts::Context;
use super::search::RankStart;
use super::shell::locate;
use super::starters::hydra;
use super::{abi, installation, queries, settings_files};
use crate::job::hosts::{Host, HostList};
use crate::job::torch::{RankSource, TorchLauncher, TorchScript};
use crate::job::variables::is_for_ranks;
use crate::job::{
    ContainerUse, Doubt, Environment, Family, Flavor, Installation, LaunchedBy, LinePart, Origin, Placement, Premise,
    RankfileOption, Refusal, Settings, TypedLauncher, TypedLine, Word,
};
use crate::launch::{PythonAnswer, System};

#[derive(Default)]
pub struct JobCommand {
    pub mpi: Option<Installation>,
    pub settings: Settings,
    pub launched_by: LaunchedBy,
    /// How the line was read, if its mpirun may turn out to be any MPI's.
    guessed_syntax: Option<Syntax>,
    pub line: LaunchLine,
    pub context: Context,
    pub refusal: Option<Refusal>,
    /// A script's launcher, if it is not on `PATH`.
    pub absent_launcher: Option<String>,
    pub typed: TypedLine,
    /// The interpreter is asked only where srun starts it with no launcher of PyTorch's.
    pub python: Option<PythonAnswer>,
}

impl JobCommand {
    /// `named` is the value of `--mpi`. What the line itself sets is added to the environment.
    pub fn read(found: &mut Found, named: Option<&str>, system: &dyn System) -> Result<Self> {
        let words = found.words.clone();
        if matches!(command::launch_line(&words), Ok(None))
            && let Some(command) = Self::of_site_launcher(found, system)?
        {
            return Ok(command);
        }
        if let Some(unknown) = command::unknown_launcher(&words) {
            let mut command = Self::unknown(unknown.name, unknown.program, &found.environment);
            if unknown.name == "horovodrun" {
                command.line.hosts = command::option_value(&words, ["-H", "--hosts"]);
                command.line.hostfile = command::option_value(&words, ["-hostfile", "--hostfile"]);
            }
            return Ok(command);
        } else if let (variables, inner) = command::past_wrappers(&words)
            && torch::Line::of(inner).is_some()
        {
            command::apply(&variables, &mut found.environment);
            let mut command =
                Self { line: LaunchLine { program: inner.to_vec(), ..LaunchLine::default() }, ..Self::default() };
            command.typed = TypedLine {
                parts: vec![LinePart { options: Vec::new(), program: Word::texts(inner) }],
                environment: found.environment.clone(),
                directory: found.directory.clone(),
                ..TypedLine::default()
            };
            command.look_at_rank(found, false, system)?;
            return Ok(command);
        }
        let mut command = match command::launch_line(&words)? {
            Some(wrapped) => {
                command::apply(&wrapped.variables, &mut found.environment);
                let mut command = Self::of_launcher(&wrapped, found, named, system)?;
                if matches!(command.launched_by, LaunchedBy::Unknown(_)) {
                    return Ok(Self::of_site_launcher(found, system)?.unwrap_or(command));
                }
                command.typed.wrappers = Word::texts(&words[..words.len() - wrapped.arguments.len() - 1]);
                let name = wrapped.launcher.to_owned();
                command.typed.launcher =
                    if found.trusts_launcher { TypedLauncher::Requested(name) } else { TypedLauncher::Named(name) };
                command
            }
            None if let Some((starter, program)) = site::starter_and_program(found, system) => {
                return Ok(Self::unknown(starter, Some(program), &found.environment));
            }
            None => {
                let mpi = find_mpi(named, None, &found.environment, system)?;
                let parts = vec![LinePart { options: Vec::new(), program: Word::texts(&words) }];
                Self {
                    mpi,
                    line: LaunchLine { program: words.clone(), parts, ..LaunchLine::default() },
                    ..Self::default()
                }
            }
        };
        (command.typed.environment, command.typed.directory) = (found.environment.clone(), found.directory.clone());
        command.look_at_rank(found, named.is_some(), system)?;
        command.judge_line(&words, system);
        command.typed.parts = command.line.parts.clone();
        command.typed.programs_by_rank = command.line.programs_by_rank.clone();
        Ok(command)
    }

    /// A launcher that we have no model of, but may run: a site's own, or one that the user has asked us to try.
    fn of_site_launcher(found: &mut Found, system: &dyn System) -> Result<Option<Self>> {
        let Some(typed) = site::read(found, system) else { return Ok(None) };
        let (TypedLauncher::Named(name) | TypedLauncher::Requested(name)) = &typed.launcher else { return Ok(None) };
        let line = LaunchLine { program: Word::all(&typed.parts[0].program), ..LaunchLine::default() };
        let launched_by = LaunchedBy::Unknown(command::file_name(name).to_owned());
        found.environment.clone_from(&typed.environment);
        let mut command = Self { line, typed, ..Self::default() };
        command.look_at_rank(found, false, system)?;
        Ok(Some(Self { launched_by, ..command }))
    }

    fn of_launcher(wrapped: &Wrapped, found: &Found, named: Option<&str>, system: &dyn System) -> Result<Self> {
        let (launcher, environment) = (system.which(wrapped.launcher, None), &found.environment);
        let is_in_doubt =
            found.doubts.iter().any(|it| it.about == Premise::Environment) && !wrapped.launcher.starts_with('/');
        let absent_launcher =
            (launcher.is_none() && found.script.is_some() && !is_in_doubt).then(|| wrapped.launcher.to_owned());
        if launcher.as_ref().is_some_and(|path| !system.admits(path)) {
            return Ok(Self::unknown(wrapped.launcher, None, environment));
        }
        if Syntax::of(wrapped.launcher, None) == Syntax::Srun {
            let line = parse(wrapped, Syntax::Srun, None, launcher, system)?;
            let mpi = named.map(|_| find_mpi(named, None, environment, system)).transpose()?.flatten();
            return Ok(Self { mpi, launched_by: LaunchedBy::Srun(None), line, absent_launcher, ..Self::default() });
        } else if named.is_none() && (is_in_doubt || absent_launcher.is_some()) {
            // It may turn out to be any MPI's, so the line is read as the one that understands it would.
            let read = |syntax| Some((syntax, LaunchLine::parse(wrapped.arguments, syntax, &|_| None).ok()?));
            let readings = [Syntax::OpenMpi, Syntax::Hydra].into_iter().filter_map(read);
            let (guessed_syntax, line) = readings.min_by_key(|(_, line)| line.refusal.is_some()).unzip();
            let line = LaunchLine { refusal: None, ..line.unwrap_or_default() };
            let launched_by = if guessed_syntax.is_some() { LaunchedBy::Mpirun } else { LaunchedBy::Unstated };
            return Ok(Self { launched_by, guessed_syntax, line, absent_launcher, ..Self::default() });
        }
        let mpi = find_mpi(named, Some(wrapped.launcher), environment, system)?;
        let Some((mpi, family)) = mpi.and_then(|mpi| mpi.family().map(|family| (mpi, family))) else {
            return Ok(Self::unknown(wrapped.launcher, None, environment));
        };
        let (syntax, installed) =
            (Syntax::of_mpirun(Some(family)), mpi.launcher.as_ref().filter(|it| it.version.is_some()));
        let line = parse(wrapped, syntax, mpi.flavor, installed.map(|it| it.path.clone().into()), system)?;
        Ok(Self { mpi: Some(mpi), launched_by: LaunchedBy::Mpirun, line, ..Self::default() })
    }

    fn torch_script(&self) -> Option<&TorchScript> {
        self.python.as_ref()?.torch_script.as_ref()
    }

    /// Finds the program behind its wrappers, and with it the MPI of a starter that has none, and the settings.
    fn look_at_rank(&mut self, found: &mut Found, is_mpi_named: bool, system: &dyn System) -> Result<()> {
        let (line, mut environment) = (&self.line, found.environment.clone());
        let given = self.syntax().map(|syntax| line.variables(syntax)).unwrap_or_default();
        environment.extend(given.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        let directory = locate(&found.directory, line.working_directory.as_deref().unwrap_or("."));
        if line.refusal.is_none() {
            self.context = Context::of(&line.program, &environment, &directory, &found.files, system);
        }
        if let Some(option) = ["container-image", "container-name", "container"].into_iter().find(|it| line.has(&[it]))
        {
            self.context = Context::default();
            self.context.rank.container = Some(ContainerUse::Unentered(format!("--{option}")));
        }
        let (context, start) = (&self.context, RankStart::here(&self.context.command, &environment, &directory));
        let inside = matches!(context.rank.container, Some(ContainerUse::Image { .. }))
            .then(|| system.look_inside(start.clone()))
            .flatten();
        let mut has_mpi = is_mpi_named;
        if self.is_srun() && !is_mpi_named && context.torch.is_none() {
            let libraries = match (&context.rank.container, &context.program) {
                (Some(_), _) => inside.as_ref().and_then(|it| it.libraries.clone()),
                _ if context.rank.is_python => {
                    self.python = system.ask_python(start);
                    self.python.as_ref().and_then(|it| it.extension.as_ref()?.libraries().cloned())
                }
                (None, program) => program.as_ref().and_then(|it| system.libraries(it, &directory, start.search)),
            };
            has_mpi = libraries.as_ref().is_some_and(abi::loads_mpi);
            self.mpi = mpi_of_libraries(libraries.as_ref(), context.rank.container.is_none(), &environment, system)?;
        }

        // A script that may run alone, or that starts its own workers, is PyTorch's job only where it is set up as one.
        let is_set_up = context.environment(&environment).contains_key("MASTER_ADDR");
        let takes_ranks =
            self.torch_script().is_some_and(|it| !matches!(it.ranks_from, RankSource::Library | RankSource::Own));
        let is_plain_torch = self.is_srun() && context.rank.is_python && !has_mpi && (is_set_up || takes_ranks);
        let torch = context.torch.as_ref().map(|it| it.launcher).or(is_plain_torch.then_some(TorchLauncher::None));
        if let Some(torch) = torch
            && self.launched_by != LaunchedBy::Mpirun
        {
            self.launched_by = if self.is_srun() { LaunchedBy::Srun(Some(torch)) } else { LaunchedBy::EachHost(torch) };
            self.mpi = None;
        }

        self.settings = installation::settings(self.mpi.as_ref(), &found.environment, system);
        if self.is_srun() {
            keep_exported(&mut self.settings, line, &found.environment);
        }
        let wrapper = Origin::OptionsFile(context.rank.wrappers.last().cloned().unwrap_or_default());
        let known = context.command.variables.iter().filter(|(_, value)| value.as_ref().is_none_or(Word::has_shape));
        let of_wrappers = known.map(|(name, it)| (name, it.as_deref().unwrap_or(""), &wrapper));
        let container = Origin::OptionsFile("the container".to_owned());
        let of_container = inside.iter().flat_map(|it| &it.settings).map(|(name, it)| (name, it.as_str(), &container));
        for (name, value, origin) in of_wrappers.chain(of_container).filter(|(name, ..)| is_for_ranks(name)) {
            self.settings.set(name, value, origin.clone());
        }
        self.take_torch_line(&environment, &found.inherited);
        found.environment = environment;
        Ok(())
    }

    fn take_torch_line(&mut self, environment: &Environment, inherited: &Environment) {
        let Some(line) = &self.context.torch else { return };
        let name = line.launcher.name();
        if self.launched_by == LaunchedBy::Mpirun {
            let what = format!("clustercheck does not know how `{name}` starts its workers under mpirun");
            return self.context.doubts.push(Doubt::new(Premise::Line, what, None));
        }
        line.apply_to(&mut self.settings);
        // What the line or its script sets is set on every host, unlike what this shell has.
        if !self.is_srun() {
            let own = environment.iter().filter(|(name, value)| inherited.get(*name) != Some(value));
            self.settings.forwarded.extend(own.map(|(name, _)| name.clone()));
        }
        self.line.hostfile = self.line.hostfile.take().or(line.hostfile().map(str::to_owned));
    }

    fn judge_line(&mut self, words: &[Word], system: &dyn System) {
        let syntax = self.syntax();
        let (line, settings, mpi) = (&self.line, &mut self.settings, self.mpi.as_ref());
        self.refusal = syntax.and_then(|syntax| {
            // Open MPI takes an absolute path to itself for its prefix.
            let launcher = command::launch_line(words).ok()??.launcher;
            let prefix =
                launcher.rsplit_once("/bin/").filter(|_| launcher.starts_with('/') && syntax == Syntax::OpenMpi);
            settings.prefix = prefix.map(|(prefix, _)| prefix.to_owned());
            line.apply_to(settings, syntax, &Origin::LaunchLine);
            refusal::find(line, syntax, mpi.and_then(|mpi| mpi.flavor), settings, system.is_root())
                .or_else(|| named_files::absent_folder(line, syntax, system))
                .or_else(|| named_files::absent_for_srun(line, syntax, system))
                .or_else(|| named_files::absent_file(line, mpi?, system))
        });
        settings_files::keep_read(settings, mpi);
        if self.line.refusal.is_some() {
            // Past an option that the launcher lacks, there is no telling a value from the program.
            self.line = LaunchLine {
                hostfile: self.line.hostfile.take(),
                hosts: self.line.hosts.take(),
                ..LaunchLine::default()
            };
            self.launched_by = LaunchedBy::Unstated;
        }
    }

    fn unknown(name: &str, program: Option<&Word>, environment: &Environment) -> Self {
        let mut context = Context::default();
        context.program = program.map(Word::to_string);
        Self {
            settings: search_paths(environment),
            context,
            launched_by: LaunchedBy::Unknown(name.to_owned()),
            ..Self::default()
        }
    }

    /// What a script leaves open of the line.
    pub fn doubts(&self, found: &Found) -> Vec<Doubt> {
        let span = found.span();
        let doubt = |option: &String| match option.as_str() {
            "" => Some((Premise::Line, "a part of the launch line".to_owned())),
            // Before submission, these are left for the job's start as a matter of course.
            _ if found.request.is_some() && options::COUNTS.iter().chain(&options::HOSTS).any(|it| it == option) => {
                None
            }
            _ if options::COUNTS.contains(&option.as_str()) => Some((Premise::Ranks, "the number of ranks".to_owned())),
            _ if options::HOSTS.contains(&option.as_str()) => Some((Premise::Hosts, "the list of hosts".to_owned())),
            _ => Some((Premise::Line, format!("the value of the option `{option}`"))),
        };
        let own = self.line.unsettled.iter().filter_map(doubt);
        let why = match found.script {
            Some(_) => "is known only when the script runs",
            None => "comes from a pipe or from stdin, which is left for the job to read",
        };
        let own = own.map(|(about, what)| Doubt::new(about, format!("{what} {why}"), span.clone()));
        found.doubts.iter().cloned().chain(own).chain(self.context.doubts.iter().cloned()).collect()
    }

    /// The hostfile that a setting names, for a line of `mpirun` that names no hosts.
    pub fn default_hostfile(&self) -> Option<&str> {
        let variables: &[&str] = match self.family()? {
            _ if self.launched_by != LaunchedBy::Mpirun => &[],
            Family::OpenMpi => {
                &["OMPI_MCA_orte_default_hostfile", "OMPI_MCA_prte_default_hostfile", "PRTE_MCA_prte_default_hostfile"]
            }
            Family::Mpich => &["HYDRA_HOST_FILE"],
            Family::Intel => &["I_MPI_HYDRA_HOST_FILE"],
        };
        self.settings.any(variables).filter(|path| *path != "none")
    }

    pub fn is_typed_on_each_host(&self) -> bool {
        matches!(self.launched_by, LaunchedBy::EachHost(_))
    }

    pub fn is_pytorch(&self) -> bool {
        self.launched_by.torch_launcher().is_some()
    }

    pub fn is_srun(&self) -> bool {
        matches!(self.launched_by, LaunchedBy::Srun(_))
    }

    /// None unless the line has options of an mpirun or of srun.
    fn syntax(&self) -> Option<Syntax> {
        match self.launched_by {
            LaunchedBy::Mpirun => Some(self.guessed_syntax.unwrap_or(Syntax::of_mpirun(self.family()))),
            LaunchedBy::Srun(_) => Some(Syntax::Srun),
            LaunchedBy::Unstated | LaunchedBy::EachHost(_) | LaunchedBy::Unknown(_) => None,
        }
    }

    fn family(&self) -> Option<Family> {
        self.mpi.as_ref()?.family()
    }

    /// What the line, the environment and MPI's settings say of where ranks go.
    pub fn placement(&self, environment: &Environment, system: &dyn System) -> Placement {
        let mut placement = placement::read(&self.line, self.syntax(), self.family(), &self.settings, environment);
        if self.is_srun() {
            placement::inherit_from_job(&mut placement, &self.line, environment, system);
        }
        placement
    }

    /// The rankfile that the line names, and how.
    pub fn rankfile(&self) -> Option<(&str, RankfileOption)> {
        placement::rankfile_of(&self.line)
    }

    /// OpenMP's thread count, if it would reach the ranks. `exported` is this shell's.
    pub fn threads(&self, exported: Option<&str>, logs_in: bool) -> Option<u32> {
        // Over ssh, Open MPI passes on only the variables that it is told to.
        let is_inherited = !(logs_in && self.family() == Some(Family::OpenMpi) && !self.is_srun())
            || self.settings.forwarded.iter().any(|name| name == "OMP_NUM_THREADS");
        placement::threads(&self.line, exported.filter(|_| is_inherited))
    }

    /// How many of the list's first hosts the launcher logs in to. Hydra leaves out those that get no rank.
    pub fn hosts_used(&self, list: &HostList, placement: &Placement) -> usize {
        match (self.family(), self.syntax(), self.line.ranks) {
            (Some(family), Some(Syntax::Hydra), Some(ranks)) => hydra::most_hosts_used(list, family, placement, ranks),
            _ => list.hosts.len(),
        }
    }

    /// Those of its allocation that the job runs on. None if only the scheduler can tell.
    pub fn hosts_in(&self, allocated: &[Host], placement: &Placement, environment: &Environment) -> Option<Vec<Host>> {
        let line = &self.line;
        let is_narrowed = self.is_srun() && line.programs == 1 && line.has(&step::NARROWING);
        let is_placed_otherwise =
            environment.contains_key("SLURM_HOSTFILE") || line.has(&["F", "nodefile", "het-group"]);
        if !is_narrowed || is_placed_otherwise {
            return Some(allocated.to_vec());
        }
        step::hosts(line, allocated, placement)
    }

    /// Whether it is a bare `torchrun` for one node, which needs no list of hosts.
    pub fn stays_here(&self) -> bool {
        self.launched_by == LaunchedBy::EachHost(TorchLauncher::Torchrun)
            && super::rendezvous::nodes(&self.settings) == Some((1, 1))
    }

    /// For a starter that has a dry run.
    pub fn starter_options(&self) -> Vec<String> {
        if self.is_srun() && self.line.programs == 1 { self.line.srun_options() } else { Vec::new() }
    }

    pub fn sends_program(&self) -> bool {
        match self.syntax() {
            Some(Syntax::Srun) => self.line.has(&["bcast"]),
            Some(Syntax::OpenMpi) => self.line.has(&["preload-binary", "s"]),
            Some(Syntax::Hydra) | None => false,
        }
    }

    pub fn sends_files(&self) -> bool {
        self.line.has(&["preload-files"])
    }

    /// Whether the launcher stops if the line's working directory is missing.
    pub fn demands_directory(&self) -> bool {
        self.line.working_directory.is_some() && !self.is_srun()
    }
}

/// `asked` is the launcher itself, if it can be asked about its options.
fn parse(
    wrapped: &Wrapped,
    syntax: Syntax,
    flavor: Option<Flavor>,
    asked: Option<PathBuf>,
    system: &dyn System,
) -> Result<LaunchLine> {
    let ask = |option: &str| queries::ask_about(asked.as_deref()?, option, system);
    let mut line = LaunchLine::parse(wrapped.arguments, syntax, &ask)?;
    if let Some(path) = line.value(&["app", "configfile"]).filter(|_| syntax != Syntax::Srun) {
        line =
            LaunchLine::parse_with_programs(wrapped.arguments, &system.read(Path::new(path))?, syntax, flavor, &ask)?;
    }
    if let Some(path) = line.program.first().filter(|_| line.has(&["multi-prog"])) {
        line.take_programs_by_rank(&system.read(Path::new(path.as_str()))?);
    }
    Ok(line)
}
