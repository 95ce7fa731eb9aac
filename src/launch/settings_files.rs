//! MPI's files of settings.

use crate::job::{Family, Flavor, Installation, Job, Settings};

/// A file of `name = value` lines.
pub struct SettingsFile {
    pub path: String,
    /// What turns a name in it into that of the variable.
    pub prefix: &'static str,
}

pub(super) fn prefix_of(mpi: Option<&Installation>) -> &str {
    mpi.and_then(|mpi| mpi.launcher.as_ref()?.directory.strip_suffix("/bin")).unwrap_or("/usr")
}

pub(super) fn system_folder(prefix: &str, package: &str) -> String {
    if prefix == "/usr" { format!("/etc/{package}") } else { format!("{prefix}/etc") }
}

/// Later files outrank earlier ones.
pub(super) fn all(mpi: Option<&Installation>, home: &str) -> [SettingsFile; 6] {
    let system = |package: &str| system_folder(prefix_of(mpi), package);
    [
        (format!("{}/openmpi-mca-params.conf", system("openmpi")), "OMPI_MCA_"),
        (format!("{}/prte-mca-params.conf", system("prte")), "PRTE_MCA_"),
        (format!("{home}/.openmpi/mca-params.conf"), "OMPI_MCA_"),
        (format!("{home}/.prte/mca-params.conf"), "PRTE_MCA_"),
        (format!("{}/ucx/ucx.conf", system("")), ""),
        (format!("{home}/ucx.conf"), ""),
    ]
    .map(|(path, prefix)| SettingsFile { path, prefix })
}

/// Those that a node reads for itself. PRRTE's launcher reads its own once, and passes the values on.
pub fn read_by_nodes(job: &Job, home: &str) -> Vec<SettingsFile> {
    let is_read = |file: &SettingsFile, flavor: Flavor| {
        file.prefix.is_empty() || (file.prefix == "OMPI_MCA_" && flavor.family() == Family::OpenMpi)
    };
    all(job.mpi.as_ref(), home).into_iter().filter(|file| job.flavor().is_some_and(|it| is_read(file, it))).collect()
}

/// Drops the settings that this MPI does not read.
pub fn keep_read(settings: &mut Settings, mpi: Option<&Installation>) {
    let version = mpi.and_then(|mpi| mpi.launcher.as_ref()?.version.as_ref());
    if let Some(version) = version.filter(|version| version.family == Family::OpenMpi) {
        settings.retain(|name, origin| super::starters::open_mpi_parameters::reads(version, name, origin));
    }
    // MVAPICH renamed MPICH's variables, and dropped one spelling.
    let unread = if mpi.is_some_and(Installation::is_mvapich) { "MPIR_PARAM_CH4_NETMOD" } else { "MVP_CH4_NETMOD" };
    settings.retain(|name, _| name != unread);
}
