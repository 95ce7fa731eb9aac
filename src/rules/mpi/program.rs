//! Whether the program's own MPI suits the launch.

use crate::base::text::{list, quote};
use crate::facts::{Format, Libraries, Probe, Role};
use crate::job::{Rank, Severity};
use crate::launch::abi::Mismatch;
use crate::launch::{Remedy, abi};
use crate::rules::finding::{Finding, Fix};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::MpiWrongLibrary], wrong_library).needs(&[Probe::Paths]),
    Rule::one(&[Code::MpiNoHome], without_home).needs(&[Probe::Paths]).explained_by(&[Code::PathsLibraryNotForwarded]),
    Rule::one(&[Code::MpiNotInspected], not_inspected).needs(&[Probe::Paths]).explained_by(&[
        Code::MpiUnknownLaunch,
        Code::ScriptNotFollowed,
        Code::ContainerUnchecked,
        Code::PythonModuleMissing,
        Code::PythonMpiNotLoaded,
        Code::PythonBadSyntax,
        Code::PythonCannotStart,
        Code::PythonUnchecked,
    ]),
];

fn without_home(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    // A container's runtime sets it, and a wrapper may.
    let is_bare = job.rank.container.is_none() && job.rank.wrappers.is_empty();
    let needs_it = is_bare && abi::needs_home(abi::linked(cluster.snapshot)?);
    // A daemon's ranks have that of its login.
    let is_withheld =
        cluster.plan.startup.daemon.is_none() && cluster.rank_hosts().any(|host| cluster.plan.withholds(host, "HOME"));
    let starter = cluster.plan.startup.name;
    let finding = Finding::new(
        Severity::Error,
        Code::MpiNoHome,
        format!("{starter} does not pass on HOME, which the program's MPI needs"),
    )
    .effect("MPI_Init stops with \"Unable to get the user home directory\"")
    .cured_by(Remedy::Forward("HOME"));
    (needs_it && is_withheld).then_some(finding)
}

fn wrong_library(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    // Without a daemon, the launcher that came with the MPI has no part in the job.
    cluster.plan.startup.daemon.as_ref()?;
    let others = job.other_programs.iter().filter_map(|program| {
        let mut hosts = cluster.snapshot.all_reached();
        Some((program, hosts.find_map(|host| host.node.probe_at(Role::Program, program)?.libraries())?))
    });
    let programs = job.program.as_ref().zip(abi::linked(cluster.snapshot)).into_iter().chain(others);
    programs
        .filter_map(|(program, libraries)| built_for_another(cluster, program, libraries))
        .min_by_key(|it| it.severity)
}

fn built_for_another(cluster: &Cluster, program: &str, libraries: &Libraries) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let (mpi, launcher) = (job.mpi.as_ref()?, job.launcher()?);
    let built_for = abi::built_for(libraries);
    let (severity, built_for, effect) = match abi::mismatch(libraries, launcher.version.as_ref()?)? {
        Mismatch::MaybePmix => {
            (Severity::Warning, built_for, "it works only if that MPICH was built for PMIx; `clustercheck trial` tells")
        }
        Mismatch::OtherFamily => {
            (Severity::Error, built_for, "MPI_Init fails, or every rank runs alone as rank 0 of 1")
        }
        Mismatch::OlderRelease => (
            Severity::Error,
            "an older major release of Open MPI",
            "the job hangs, or every rank runs alone as rank 0 of 1",
        ),
        Mismatch::NewerRelease => (
            Severity::Warning,
            "a newer major release of Open MPI",
            "it may start, but the two releases are not made to be mixed",
        ),
    };
    let finding =
        Finding::new(
            severity,
            Code::MpiWrongLibrary,
            format!(
                "{} was built for {built_for}, but the launcher is {}",
                if job.rank.is_python { "mpi4py" } else { program },
                mpi.title
            ),
        )
        .seen(format!(
            "it loads {}; mpirun is {}",
            abi::mpi_library(libraries).map_or_else(|| list(&libraries.missing), |it| it.real_path.clone()),
            launcher.path
        ))
        .effect(effect)
        .fixes(abi::own_launcher(libraries).filter(|_| job.rank.container.is_none()).map(|path| {
            Fix::advice(format!("use the launcher of the program's own MPI, {}", quote(&path))).tentative()
        }))
        .fix(Fix::advice(match &job.rank {
            Rank { container: Some(_), .. } => format!("use an image whose MPI is of the same kind as {}", mpi.title),
            Rank { is_python: true, .. } => format!("or install mpi4py again, for {}", mpi.title),
            _ => format!("or rebuild {program} with {}", quote(&format!("{}/mpicc", launcher.directory))),
        }));
    Some(finding)
}

fn not_inspected(cluster: &Cluster) -> Option<Finding> {
    if cluster.snapshot.job.is_pytorch() {
        return None;
    }
    let program = cluster.snapshot.job.program.as_ref().filter(|_| abi::linked(cluster.snapshot).is_none())?;
    let file = cluster.snapshot.workers().find_map(|host| host.node.probe(Role::Program)?.file())?;

    let what = match &file.format {
        _ if cluster.snapshot.job.rank.is_python => "is not seen to import mpi4py",
        Format::Script { .. } | Format::Text | Format::Other => "is a script",
        Format::Elf { native: false, .. } | Format::Truncated => return None,
        Format::Elf { libraries: None, .. } => "is linked statically",
        Format::Elf { .. } => "loads no MPI library itself",
    };
    let finding = Finding::new(
        Severity::Note,
        Code::MpiNotInspected,
        format!("{program} {what}, so the MPI that it uses was not inspected"),
    );
    Some(finding.fix(Fix::advice("if the script starts another program, name that program after `--`")))
}
