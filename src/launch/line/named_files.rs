//! Files and folders that a launch line names, and that must exist.

use std::path::Path;

use super::options::{LaunchLine, Syntax};
use crate::job::{Flavor, Installation, Refusal};
use crate::launch::System;

/// Only Open MPI makes the folder for the ranks' output.
pub fn absent_folder(line: &LaunchLine, syntax: Syntax, system: &dyn System) -> Option<Refusal> {
    let (options, start): (&[&str], _) = match syntax {
        Syntax::OpenMpi => {
            let path = line.value(&["output-filename"])?.split(':').next()?;
            return (!system.may_create(Path::new(path))).then(|| Refusal::NoOutputFolder(path.to_owned()));
        }
        Syntax::Hydra => (&["outfile-pattern", "errfile-pattern"], None),
        Syntax::Srun => (&["o", "output", "e", "error"], line.working_directory.as_deref()),
    };
    let mut folders = options.iter().filter_map(|&option| Some(line.value(&[option])?.rsplit_once('/')?.0));
    let is_absent = |folder: &&str| {
        !folder.is_empty()
            && !folder.contains('%')
            && !system.is_directory(&Path::new(start.unwrap_or(".")).join(folder))
    };
    folders.find(is_absent).map(|folder| Refusal::NoOutputFolder(folder.to_owned()))
}

/// A rehearsal goes without these two, and so cannot find them missing. An absolute prolog may be only on the nodes.
pub fn absent_for_srun(line: &LaunchLine, syntax: Syntax, system: &dyn System) -> Option<Refusal> {
    let is_file = |it: &&str| !["all", "none"].contains(it) && !it.contains('%') && it.parse::<u32>().is_err();
    let input = line.value(&["i", "input"]).filter(is_file);
    let prolog = line.value(&["task-prolog"]).filter(|path| path.contains('/') && !path.starts_with('/'));
    let starts = [".", line.working_directory.as_deref().unwrap_or(".")].map(Path::new);
    let is_absent = |path: &&str| !starts.iter().any(|start| system.exists(&start.join(path)));
    let absent = input.into_iter().chain(prolog).filter(|_| syntax == Syntax::Srun).find(is_absent);
    absent.map(|path| Refusal::NoFile(path.to_owned()))
}

/// Version 4 passes over a file of parameters that is not there. The installation has some files of its own.
pub fn absent_file(line: &LaunchLine, mpi: &Installation, system: &dyn System) -> Option<Refusal> {
    let options: &[&str] =
        if mpi.flavor? == Flavor::OpenMpi5 { &["preload-files", "tune", "am"] } else { &["preload-files"] };
    let own = Path::new(&mpi.launcher.as_ref()?.directory).join("../share/openmpi/amca-param-sets");
    let mut paths = options.iter().filter_map(|&option| line.value(&[option])).flat_map(|list| list.split(','));
    paths
        .find(|path| !system.exists(Path::new(path)) && !system.exists(&own.join(path)))
        .map(|path| Refusal::NoFile(path.to_owned()))
}
