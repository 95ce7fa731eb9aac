//! Which MPI a program was built for, going by the libraries that it loads.

use crate::facts::{Libraries, Library, PathProbe, Role, Snapshot, is_mpi_library};
use crate::job::{Family, Flavor, Version};

pub enum Mismatch {
    OtherFamily,
    /// PMIx is what Open MPI's launcher speaks, and this MPICH may have been built for it.
    MaybePmix,
    /// Open MPI 4 does not know 5's launcher.
    OlderRelease,
    NewerRelease,
}

fn loads(libraries: &Libraries, prefix: &str) -> bool {
    let found = libraries.mpi.iter().map(|library| &library.name);
    found.chain(libraries.missing.iter().filter(|it| is_mpi_library(it))).any(|name| name.starts_with(prefix))
}

pub fn loads_mpi(libraries: &Libraries) -> bool {
    loads(libraries, "libmpi")
}

fn is_open_mpi(libraries: &Libraries) -> bool {
    ["libopen-pal", "libmpi.so.40", "libmpi.so.20"].iter().any(|it| loads(libraries, it))
}

pub fn built_for(libraries: &Libraries) -> &'static str {
    if is_open_mpi(libraries) { "Open MPI" } else { "MPICH or Intel MPI" }
}

/// With the launcher of this version.
pub fn mismatch(libraries: &Libraries, launcher: &Version) -> Option<Mismatch> {
    let has = |prefix| loads(libraries, prefix);
    let is_mpich = has("libmpich") || has("libmpi.so.12");
    match (is_open_mpi(libraries), launcher.family == Family::OpenMpi) {
        (false, true) if is_mpich && has("libpmix") => Some(Mismatch::MaybePmix),
        (false, true) if is_mpich => Some(Mismatch::OtherFamily),
        (true, false) => Some(Mismatch::OtherFamily),
        (true, true) if has("libopen-pal") && has("libopen-rte") != (launcher.series().0 < 5) => {
            Some(if has("libopen-rte") { Mismatch::OlderRelease } else { Mismatch::NewerRelease })
        }
        _ => None,
    }
}

pub fn mpi_library(libraries: &Libraries) -> Option<&Library> {
    libraries.mpi.iter().find(|it| it.name.starts_with("libmpi"))
}

/// The launcher that is installed with that library. It may not exist.
pub fn own_launcher(libraries: &Libraries) -> Option<String> {
    let path = &mpi_library(libraries)?.real_path;
    Some(match path.rsplit_once("/lib/").or(path.rsplit_once("/lib64/"))?.0 {
        // Debian keeps every MPI's launcher in one directory.
        prefix if prefix == "/usr" || prefix.starts_with("/usr/lib/") => {
            if is_open_mpi(libraries) { "mpirun.openmpi" } else { "mpirun.mpich" }.to_owned()
        }
        prefix => format!("{prefix}/bin/mpiexec"),
    })
}

/// For a program whose own launcher is not at hand. MPICH's device shows in the libraries beneath it.
pub fn flavor(libraries: &Libraries) -> Option<Flavor> {
    let path = &mpi_library(libraries)?.real_path;
    Some(match is_open_mpi(libraries) {
        true if loads(libraries, "libopen-rte") => Flavor::OpenMpi4,
        true => Flavor::OpenMpi5,
        false if path.contains("/lib/release") => Flavor::Intel,
        false if libraries.networks.iter().any(|it| it == "libucp") => Flavor::MpichUcx,
        false if libraries.networks.is_empty() => Flavor::MpichCh3,
        false => Flavor::MpichOfi,
    })
}

/// Whether MPI_Init stops where HOME is not set.
pub fn needs_home(libraries: &Libraries) -> bool {
    flavor(libraries) == Some(Flavor::OpenMpi5)
}

/// The program's libraries on some host, if MPI's are among them.
pub fn linked(snapshot: &Snapshot) -> Option<&Libraries> {
    let probes =
        snapshot.all_reached().flat_map(|host| [Role::Extension, Role::Program].map(|role| host.node.probe(role)));
    probes.flatten().filter_map(PathProbe::libraries).find(|libraries| loads_mpi(libraries))
}

/// Any Hydra starts an image's MPICH, which then takes its own network. Only one that it is seen to load counts.
pub fn image_flavor(snapshot: &Snapshot, launcher: Flavor) -> Option<Flavor> {
    snapshot.job.rank.container.as_ref()?;
    let is_other_hydra = matches!(launcher, Flavor::MpichCh3 | Flavor::Intel2018 | Flavor::Intel);
    flavor(linked(snapshot)?).filter(|image| is_other_hydra && matches!(image, Flavor::MpichUcx | Flavor::MpichOfi))
}
