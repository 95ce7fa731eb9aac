//! Whether the program was built for this MPI.

use crate::base::text::{list, quote};
use crate::facts::{Format, Libraries, PathProbe, Role, is_mpi_library};
use crate::job::{Family, Severity};
use crate::rules::cluster::{Cluster, minority};
use crate::rules::finding::{Finding, Fix};

/// The program's libraries on some host, if MPI's are among them.
pub fn linked<'a>(cluster: &Cluster<'a>) -> Option<&'a Libraries> {
    let probes = cluster
        .snapshot
        .all_reached()
        .flat_map(|host| [Role::Extension, Role::Program].map(|role| host.node.probe(role)));
    probes
        .flatten()
        .filter_map(PathProbe::libraries)
        .find(|libraries| library_names(libraries).any(|name| name.starts_with("libmpi")))
}

fn library_names(libraries: &Libraries) -> impl Iterator<Item = &str> {
    libraries
        .mpi
        .iter()
        .map(|library| library.name.as_str())
        .chain(libraries.missing.iter().map(String::as_str).filter(|it| is_mpi_library(it)))
}

pub fn wrong_library(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let others = job.other_programs.iter().filter_map(|program| {
        let mut hosts = cluster.snapshot.all_reached();
        Some((program, hosts.find_map(|host| host.node.probe_at(Role::Program, program)?.libraries())?))
    });
    let programs = job.program.as_ref().zip(linked(cluster)).into_iter().chain(others);
    programs
        .filter_map(|(program, libraries)| built_for_another(cluster, program, libraries))
        .min_by_key(|it| it.severity)
}

fn built_for_another(cluster: &Cluster, program: &str, libraries: &Libraries) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let (mpi, launcher) = (job.mpi.as_ref()?, job.launcher()?);
    let has = |prefix: &str| library_names(libraries).any(|name| name.starts_with(prefix));
    let is_open_mpi = has("libopen-pal") || has("libmpi.so.40") || has("libmpi.so.20");
    let is_mpich = !is_open_mpi && (has("libmpich") || has("libmpi.so.12"));
    let launches_open_mpi = launcher.version.as_ref()?.family == Family::OpenMpi;
    let library = libraries.mpi.iter().find(|it| it.name.starts_with("libmpi"));
    let built_for = if is_open_mpi { "Open MPI" } else { "MPICH or Intel MPI" };
    let (severity, built_for, effect) = match (is_open_mpi, is_mpich, launches_open_mpi) {
        // PMIx is what Open MPI's launcher speaks, and an MPICH may be built for it.
        (_, true, true) if has("libpmix") => {
            (Severity::Warning, built_for, "it works only if that MPICH was built for PMIx; `clustercheck trial` tells")
        }
        (true, _, false) | (_, true, true) => {
            (Severity::Error, built_for, "MPI_Init fails, or every rank runs alone as rank 0 of 1")
        }
        (true, _, true) if has("libopen-rte") != (launcher.version.as_ref()?.series().0 < 5) && has("libopen-pal") => (
            Severity::Warning,
            "another major release of Open MPI",
            "it may start, but the two releases are not made to be mixed",
        ),
        _ => return None,
    };
    let own_launcher = library.and_then(|it| {
        Some(format!("{}/bin/mpiexec", it.real_path.rsplit_once("/lib/").or(it.real_path.rsplit_once("/lib64/"))?.0))
    });
    let debian = if is_open_mpi { "mpirun.openmpi" } else { "mpirun.mpich" };
    let own_launcher = own_launcher.map(|path| {
        if path.starts_with("/usr/bin/") || path.starts_with("/usr/lib/") { debian.to_owned() } else { path }
    });
    let finding = Finding::new(
        severity,
        "mpi.wrong-library",
        format!("{program} was built for {built_for}, but the launcher is {}", mpi.title),
    )
    .seen(format!(
        "it loads {}; mpirun is {}",
        library.map_or_else(|| list(&libraries.missing), |it| it.real_path.clone()),
        launcher.path
    ))
    .effect(effect)
    .fixes(
        own_launcher
            .map(|path| Fix::advice(format!("launch it with its own MPI's launcher, {}", quote(&path))).tentative()),
    )
    .fix(Fix::advice(format!("or rebuild it with {}", quote(&format!("{}/mpicc", launcher.directory)))));
    Some(finding)
}

/// A host's own `LD_LIBRARY_PATH` can lead the program to another release, while the daemon is the right one.
pub fn mixed_libraries(cluster: &Cluster) -> Option<Finding> {
    let loaded = cluster.rank_hosts().filter_map(|host| {
        let libraries =
            [Role::Extension, Role::Program].into_iter().find_map(|role| host.node.probe(role)?.libraries())?;
        Some((host.id, &libraries.mpi.iter().find(|it| it.name.starts_with("libmpi.so."))?.real_path))
    });
    // In libmpi.so.40.30.6, the first two numbers stand for a series of Open MPI.
    let differing = |numbers: usize| {
        let release =
            |path: &str| Some(path.rsplit_once(".so.")?.1.split('.').take(numbers).collect::<Vec<_>>().join("."));
        Some(minority(loaded.clone().filter_map(|(node, path)| Some((node, release(path)?))))?.1)
    };
    let (severity, code, effect, nodes) =
        match differing(2).filter(|_| cluster.model.flavor().family() == Family::OpenMpi) {
            Some(nodes) => {
                (Severity::Error, "mpi.version-differs", "ranks of the two releases cannot reach each other", nodes)
            }
            None => (
                Severity::Warning,
                "mpi.build-differs",
                "the job may start, but releases are not made to be mixed",
                differing(3)?,
            ),
        };
    let summary = format!("the program loads another release of MPI on {}", cluster.names(&nodes));
    let finding = cluster
        .finding(severity, code, summary, &nodes)
        .seen_all(cluster.observations(loaded.map(|(node, path)| (node, path.clone()))))
        .effect(effect)
        .fix(Fix::advice("take the other MPI off LD_LIBRARY_PATH in the start-up files there"));
    Some(finding)
}

pub fn not_inspected(cluster: &Cluster) -> Option<Finding> {
    let program = cluster.snapshot.job.program.as_ref().filter(|_| linked(cluster).is_none())?;
    let file = cluster.snapshot.workers().find_map(|host| host.node.probe(Role::Program)?.file())?;
    let name = program.rsplit('/').next().unwrap_or(program);
    let what = match &file.format {
        _ if ["singularity", "apptainer", "docker", "podman", "shifter", "ch-run", "enroot"].contains(&name) => {
            "starts a container"
        }
        _ if name.starts_with("python") => "has no mpi4py that could be found",
        Format::Script { .. } | Format::Text | Format::Other => "is a script",
        Format::Elf { native: false, .. } | Format::Truncated => return None,
        Format::Elf { libraries: None, .. } => "is linked statically",
        Format::Elf { .. } => "loads no MPI library itself",
    };
    let finding = Finding::new(
        Severity::Note,
        "mpi.not-inspected",
        format!("{program} {what}, so the MPI that it uses was not inspected"),
    );
    Some(finding.fix(Fix::advice("if it starts another program, name that one after `--`")))
}
