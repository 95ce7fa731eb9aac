//! Which MPI a line means: the one that is named, that of its launcher, or that of its program.

use anyhow::{Result, bail};
use clap::ValueEnum;

use crate::base::text::list;
use crate::facts::Libraries;
use crate::job::{Environment, Flavor, Installation};
use crate::launch::{System, abi, installation};

pub fn find_mpi(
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

/// For a starter that uses no mpirun: the MPI that the program loads, whichever mpirun is on `PATH`.
pub fn mpi_of_libraries(
    libraries: Option<&Libraries>,
    is_on_host: bool,
    environment: &Environment,
    system: &dyn System,
) -> Result<Option<Installation>> {
    let own = libraries.and_then(abi::own_launcher).filter(|_| is_on_host).and_then(|name| system.which(&name, None));
    let own = own.and_then(|path| installation::at(path, system)).filter(|mpi| fits(mpi, libraries));
    match own.or_else(|| Some(installation::overrule(None, abi::flavor(libraries?)?))) {
        None if is_on_host => Ok(find_mpi(None, None, environment, system)?.filter(|mpi| fits(mpi, libraries))),
        mpi => Ok(mpi),
    }
}

fn fits(mpi: &Installation, libraries: Option<&Libraries>) -> bool {
    let version = mpi.launcher.as_ref().and_then(|launcher| launcher.version.as_ref());
    libraries.zip(version).is_none_or(|(libraries, version)| abi::mismatch(libraries, version).is_none())
}
