//! What follows `--`, read as the launcher in use would read it.

pub mod command;
mod named_files;
pub mod options;
mod placement;
pub mod refusal;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ValueEnum;

use self::command::Wrapped;
use self::options::{LaunchLine, Syntax};
use super::starters::hydra;
use super::{abi, installation, queries, settings_files};
use crate::base::text::list;
use crate::facts::Libraries;
use crate::job::hosts::HostList;
use crate::job::{Family, Flavor, Installation, Origin, Placement, RankfileOption, Refusal, Settings};
use crate::launch::System;
use crate::launch::search::Search;

pub type Environment = BTreeMap<String, String>;

pub struct JobCommand {
    pub mpi: Option<Installation>,
    pub settings: Settings,
    /// None if only a program was given.
    syntax: Option<Syntax>,
    pub line: LaunchLine,
    pub refusal: Option<Refusal>,
    /// The name of a launcher that we have no model of. Its line is not read.
    pub unknown_launcher: Option<String>,
}

impl JobCommand {
    /// `named` is the value of `--mpi`.
    pub fn read(
        words: &[String],
        named: Option<&str>,
        environment: &mut Environment,
        system: &dyn System,
    ) -> Result<Self> {
        if let Some(unknown) = command::unknown_launcher(words) {
            return Ok(Self::unknown(unknown.name, unknown.program, environment));
        }
        let Some(wrapped) = command::launch_line(words)? else {
            let line = LaunchLine { program: words.to_vec(), ..LaunchLine::default() };
            return Ok(Self::new(find_mpi(named, None, environment, system)?, None, line, environment, system));
        };
        for &(name, value) in &wrapped.variables {
            match value {
                Some(value) => environment.insert(name.to_owned(), value.to_owned()),
                None => environment.remove(name),
            };
        }
        if Syntax::of(wrapped.launcher, None) == Syntax::Srun {
            let line = parse(&wrapped, Syntax::Srun, None, system.which(wrapped.launcher, None), system)?;
            let mpi = match named {
                Some(_) => find_mpi(named, None, environment, system)?,
                None => mpi_of_program(&line, environment, system)?,
            };
            return Ok(Self::new(mpi, Some((&wrapped, Syntax::Srun)), line, environment, system));
        }
        let mpi = find_mpi(named, Some(wrapped.launcher), environment, system)?;
        let Some((mpi, family)) = mpi.and_then(|mpi| mpi.family().map(|family| (mpi, family))) else {
            return Ok(Self::unknown(wrapped.launcher, None, environment));
        };
        let (syntax, installed) =
            (Syntax::of_mpirun(Some(family)), mpi.launcher.as_ref().filter(|it| it.version.is_some()));
        let line = parse(&wrapped, syntax, mpi.flavor, installed.map(|it| it.path.clone().into()), system)?;
        Ok(Self::new(Some(mpi), Some((&wrapped, syntax)), line, environment, system))
    }

    fn new(
        mpi: Option<Installation>,
        launcher: Option<(&Wrapped, Syntax)>,
        mut line: LaunchLine,
        environment: &Environment,
        system: &dyn System,
    ) -> Self {
        let mut settings = installation::settings(mpi.as_ref(), environment, system);
        let refusal = launcher.and_then(|(&Wrapped { launcher, .. }, syntax)| {
            // Open MPI takes an absolute path to itself for its prefix.
            let prefix =
                launcher.rsplit_once("/bin/").filter(|_| launcher.starts_with('/') && syntax == Syntax::OpenMpi);
            settings.prefix = prefix.map(|(prefix, _)| prefix.to_owned());
            line.apply_to(&mut settings, syntax, &Origin::LaunchLine);
            refusal::find(&line, syntax, mpi.as_ref().and_then(|mpi| mpi.flavor), &settings, system.is_root())
                .or_else(|| named_files::absent_folder(&line, syntax, system))
                .or_else(|| named_files::absent_file(&line, mpi.as_ref()?, system))
        });
        settings_files::keep_read(&mut settings, mpi.as_ref());
        let syntax = launcher.map(|(_, syntax)| syntax).filter(|_| line.refusal.is_none());
        if line.refusal.is_some() {
            // Past an option that the launcher lacks, there is no telling a value from the program.
            line = LaunchLine { hostfile: line.hostfile, hosts: line.hosts, ..LaunchLine::default() };
        }
        Self { mpi, settings, syntax, line, refusal, unknown_launcher: None }
    }

    fn unknown(name: &str, program: Option<&String>, environment: &Environment) -> Self {
        let settings = search_paths(environment);
        let line = LaunchLine { program: Vec::from_iter(program.cloned()), ..LaunchLine::default() };
        Self { mpi: None, settings, syntax: None, line, refusal: None, unknown_launcher: Some(name.to_owned()) }
    }

    /// The hostfile that a setting names, for a line of `mpirun` that names no hosts.
    pub fn default_hostfile(&self) -> Option<&str> {
        let variables: &[&str] = match self.family()? {
            _ if self.syntax.is_none_or(|syntax| syntax == Syntax::Srun) => &[],
            Family::OpenMpi => {
                &["OMPI_MCA_orte_default_hostfile", "OMPI_MCA_prte_default_hostfile", "PRTE_MCA_prte_default_hostfile"]
            }
            Family::Mpich => &["HYDRA_HOST_FILE"],
            Family::Intel => &["I_MPI_HYDRA_HOST_FILE"],
        };
        self.settings.any(variables).filter(|path| *path != "none")
    }

    fn family(&self) -> Option<Family> {
        self.mpi.as_ref()?.family()
    }

    /// What the line, the environment and MPI's settings say of where ranks go.
    pub fn placement(&self, environment: &Environment) -> Placement {
        placement::read(&self.line, self.syntax, self.family(), &self.settings, environment)
    }

    /// The rankfile that the line names, and how.
    pub fn rankfile(&self) -> Option<(&str, RankfileOption)> {
        placement::rankfile_of(&self.line)
    }

    /// OpenMP's thread count, if it would reach the ranks. `exported` is this shell's.
    pub fn threads(&self, exported: Option<&str>, logs_in: bool) -> Option<u32> {
        // Over ssh, Open MPI passes on only the variables that it is told to.
        let is_inherited = !(logs_in && self.family() == Some(Family::OpenMpi) && self.syntax != Some(Syntax::Srun))
            || self.settings.forwarded.iter().any(|name| name == "OMP_NUM_THREADS");
        placement::threads(&self.line, exported.filter(|_| is_inherited))
    }

    /// How many of the list's first hosts the launcher logs in to. Hydra leaves out those that get no rank.
    pub fn hosts_used(&self, list: &HostList, placement: &Placement) -> usize {
        match (self.family(), self.syntax, self.line.ranks) {
            (Some(family), Some(Syntax::Hydra), Some(ranks)) => hydra::most_hosts_used(list, family, placement, ranks),
            _ => list.hosts.len(),
        }
    }

    /// For a starter that has a dry run.
    pub fn starter_options(&self) -> Vec<String> {
        if self.syntax == Some(Syntax::Srun) && self.line.programs == 1 { self.line.srun_options() } else { Vec::new() }
    }

    pub fn sends_program(&self) -> bool {
        match self.syntax {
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
        self.line.working_directory.is_some() && self.syntax != Some(Syntax::Srun)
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
        line.take_programs_by_rank(&system.read(Path::new(path))?);
    }
    Ok(line)
}

/// For a starter that uses no mpirun: the MPI that the program loads, whichever mpirun is on `PATH`.
fn mpi_of_program(line: &LaunchLine, environment: &Environment, system: &dyn System) -> Result<Option<Installation>> {
    let search = Search { in_working_directory: true, ..Search::inherited(&search_paths(environment)) };
    let directory = line.working_directory.as_deref().unwrap_or(".");
    let libraries = line.program.first().and_then(|program| system.libraries(program, directory, search));
    let own = libraries.as_ref().and_then(abi::own_launcher).and_then(|name| system.which(&name, None));
    if let Some(own) = own.and_then(|path| installation::at(path, system)).filter(|mpi| fits(mpi, libraries.as_ref())) {
        return Ok(Some(own));
    }
    Ok(find_mpi(None, None, environment, system)?.filter(|mpi| fits(mpi, libraries.as_ref())))
}

fn fits(mpi: &Installation, libraries: Option<&Libraries>) -> bool {
    let version = mpi.launcher.as_ref().and_then(|launcher| launcher.version.as_ref());
    libraries.zip(version).is_none_or(|(libraries, version)| abi::mismatch(libraries, version).is_none())
}

/// Only those that find programs and libraries.
fn search_paths(environment: &Environment) -> Settings {
    let mut settings = Settings::default();
    for (name, value) in ["PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(|name| environment.get_key_value(name)) {
        settings.set(name, value, Origin::Environment);
    }
    settings
}

fn find_mpi(
    named: Option<&str>,
    launcher: Option<&str>,
    environment: &Environment,
    system: &dyn System,
) -> Result<Option<Installation>> {
    let flavor = named.and_then(|name| Flavor::from_str(name, true).ok());
    let named = named.filter(|_| flavor.is_none());
    let path = environment.get("PATH").map_or("", String::as_str);
    let names = named.or(launcher).map_or(vec!["mpirun", "mpiexec", "mpiexec.hydra"], |name| vec![name]);
    let found = names
        .into_iter()
        .find_map(|name| system.which(name, Some(path)))
        .and_then(|path| installation::at(path, system));
    match (flavor, found, named, launcher) {
        (Some(flavor), found, ..) => Ok(Some(installation::overrule(found, flavor))),
        (None, None, Some(name), _) => {
            let known = Flavor::ALL.iter().filter_map(|it| Some(it.to_possible_value()?.get_name().to_owned()));
            bail!("--mpi `{name}` is neither a launcher nor one of {}", list(&known.collect::<Vec<_>>()))
        }
        (None, None, None, Some(launcher)) => {
            bail!("the launch line's `{launcher}` is not on PATH; load your MPI first")
        }
        (None, found, ..) => Ok(found),
    }
}
