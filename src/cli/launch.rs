//! What follows `--`, read as the MPI in use would read it.

use std::path::Path;

use anyhow::{Result, bail};
use clap::ValueEnum;

use crate::base::process::{which, which_on};
use crate::base::text::{
    list, {self},
};
use crate::cli::invocation::Environment;
use crate::job::{Family, Flavor, Installation, Origin, Refusal, Settings};
use crate::launch::installation;
use crate::launch::line::command;
use crate::launch::line::options::{LaunchLine, Syntax};
use crate::launch::line::refusal::{self};

const MAX_APP_FILE_BYTES: u64 = 1 << 20;

pub struct Launch {
    pub mpi: Option<Installation>,
    pub settings: Settings,
    /// None if only a program was given.
    pub syntax: Option<Syntax>,
    pub line: LaunchLine,
    pub refusal: Option<Refusal>,
    /// The name of a launcher that we have no model of. Its line is not read.
    pub unknown_launcher: Option<String>,
}

impl Launch {
    /// `named` is the value of `--mpi`.
    pub fn read(words: &[String], named: Option<&str>, environment: &mut Environment) -> Result<Self> {
        if let Some(unknown) = command::unknown_launcher(words) {
            return Ok(Self::unknown(unknown.name, unknown.program, environment));
        }
        let wrapped = command::launch_line(words)?;
        for &(name, value) in wrapped.iter().flat_map(|it| &it.variables) {
            match value {
                Some(value) => environment.insert(name.to_owned(), value.to_owned()),
                None => environment.remove(name),
            };
        }
        let mpi = installation(named, wrapped.as_ref().map(|it| it.launcher), environment)?;
        let settings = installation::settings(mpi.as_ref(), environment);
        let line = LaunchLine { program: words.to_vec(), ..LaunchLine::default() };
        let mut launch = Self { mpi, settings, syntax: None, line, refusal: None, unknown_launcher: None };
        if let Some(wrapped) = wrapped {
            if launch.family().is_none() && Syntax::of(wrapped.launcher, None) != Syntax::Srun {
                return Ok(Self::unknown(wrapped.launcher, None, environment));
            }
            launch.read_line(wrapped.launcher, wrapped.arguments)?;
        }
        let version = launch.mpi.as_ref().and_then(|mpi| mpi.launcher.as_ref()?.version.as_ref());
        if let Some(version) = version.filter(|version| version.family == Family::OpenMpi) {
            launch.settings.retain(|name, origin| crate::launch::reads(version, name, origin));
        }
        // MVAPICH renamed MPICH's variables, and dropped one spelling.
        let is_mvapich = launch.mpi.as_ref().is_some_and(|mpi| mpi.title.starts_with("MVAPICH"));
        launch.settings.retain(|name, _| name != if is_mvapich { "MPIR_PARAM_CH4_NETMOD" } else { "MVP_CH4_NETMOD" });
        Ok(launch)
    }

    fn unknown(name: &str, program: Option<&String>, environment: &Environment) -> Self {
        let mut settings = Settings::default();
        for (name, value) in environment.iter().filter(|(name, _)| ["PATH", "LD_LIBRARY_PATH"].contains(&name.as_str()))
        {
            settings.set(name, value, Origin::Environment);
        }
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

    pub fn family(&self) -> Option<Family> {
        let mpi = self.mpi.as_ref()?;
        mpi.flavor.map(Flavor::family).or_else(|| Some(mpi.launcher.as_ref()?.version.as_ref()?.family))
    }

    fn read_line(&mut self, launcher: &str, arguments: &[String]) -> Result<()> {
        let syntax = Syntax::of(launcher, self.family());
        let flavor = self.mpi.as_ref().and_then(|mpi| mpi.flavor);
        let installed = self.mpi.as_ref().and_then(|mpi| mpi.launcher.as_ref()).filter(|it| it.version.is_some());
        let asked = if syntax == Syntax::Srun { which(launcher) } else { installed.map(|it| it.path.clone().into()) };
        let ask = |option: &str| installation::ask_about(asked.as_deref()?, option);
        self.line = LaunchLine::parse(arguments, syntax, &ask)?;
        if let Some(path) = self.line.value(&["app", "configfile"]).filter(|_| syntax != Syntax::Srun) {
            let text = text::read(Path::new(path), MAX_APP_FILE_BYTES)?;
            self.line = LaunchLine::parse_with_programs(arguments, &text, syntax, flavor, &ask)?;
        }
        self.syntax = Some(syntax);
        // Open MPI takes an absolute path to itself for its prefix.
        let prefix = launcher.rsplit_once("/bin/").filter(|_| launcher.starts_with('/') && syntax == Syntax::OpenMpi);
        self.settings.prefix = prefix.map(|(prefix, _)| prefix.to_owned());
        self.line.apply_to(&mut self.settings, syntax, &Origin::LaunchLine);
        let is_root = rustix::process::geteuid().is_root();
        self.refusal = refusal::find(&self.line, syntax, flavor, &self.settings, is_root)
            .or_else(|| absent_folder(&self.line, syntax))
            .or_else(|| absent_file(&self.line, self.mpi.as_ref()?));
        if let Some(path) = self.line.program.first().filter(|_| self.line.has(&["multi-prog"])) {
            let text = text::read(Path::new(path), MAX_APP_FILE_BYTES)?;
            self.line.take_programs_by_rank(&text);
        }
        if self.line.refusal.is_some() {
            // Past an option that the launcher lacks, there is no telling a value from the program.
            let LaunchLine { hostfile, hosts, .. } = std::mem::take(&mut self.line);
            (self.line, self.syntax) = (LaunchLine { hostfile, hosts, ..LaunchLine::default() }, None);
        }
        Ok(())
    }
}

/// Only Open MPI makes the folder for the ranks' output.
fn absent_folder(line: &LaunchLine, syntax: Syntax) -> Option<Refusal> {
    let (options, start): (&[&str], _) = match syntax {
        Syntax::OpenMpi => {
            let path = line.value(&["output-filename"])?.split(':').next()?;
            let absolute = std::path::absolute(path).ok()?;
            let nearest = absolute.ancestors().skip(1).find(|it| it.exists())?;
            let is_barred = !absolute.exists() && rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).is_err();
            return is_barred.then(|| Refusal::NoOutputFolder(path.to_owned()));
        }
        Syntax::Hydra => (&["outfile-pattern", "errfile-pattern"], None),
        Syntax::Srun => (&["o", "output", "e", "error"], line.working_directory.as_deref()),
    };
    let mut folders = options.iter().filter_map(|&option| Some(line.value(&[option])?.rsplit_once('/')?.0));
    let is_absent = |folder: &&str| {
        !folder.is_empty() && !folder.contains('%') && !Path::new(start.unwrap_or(".")).join(folder).is_dir()
    };
    folders.find(is_absent).map(|folder| Refusal::NoOutputFolder(folder.to_owned()))
}

/// Version 4 passes over a file of parameters that is not there. The installation has some files of its own.
fn absent_file(line: &LaunchLine, mpi: &Installation) -> Option<Refusal> {
    let options: &[&str] =
        if mpi.flavor? == Flavor::OpenMpi5 { &["preload-files", "tune", "am"] } else { &["preload-files"] };
    let own = Path::new(&mpi.launcher.as_ref()?.directory).join("../share/openmpi/amca-param-sets");
    let mut paths = options.iter().filter_map(|&option| line.value(&[option])).flat_map(|list| list.split(','));
    paths
        .find(|path| !Path::new(path).exists() && !own.join(path).exists())
        .map(|path| Refusal::NoFile(path.to_owned()))
}

fn installation(
    named: Option<&str>,
    launcher: Option<&str>,
    environment: &Environment,
) -> Result<Option<Installation>> {
    let launcher = launcher.filter(|launcher| !Path::new(launcher).ends_with("srun"));
    let flavor = named.and_then(|name| Flavor::from_str(name, true).ok());
    let named = named.filter(|_| flavor.is_none());
    let path = environment.get("PATH").map_or("", String::as_str);
    let names = named.or(launcher).map_or(vec!["mpirun", "mpiexec", "mpiexec.hydra"], |name| vec![name]);
    let found = names.into_iter().find_map(|name| which_on(path.as_ref(), name)).and_then(installation::at);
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
