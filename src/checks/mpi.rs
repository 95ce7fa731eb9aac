//! Which MPI this is, whether every host has it, and whether the program was built for it.

use super::context::{Context, Judged, distinct};
use crate::finding::{Finding, Fix, Severity};
use crate::mpi::{Failure, Family, Remedy};
use crate::snapshot::{Format, LAUNCH, Libraries, Node, NodeId, PathProbe, PathState, Reached, Role, is_mpi_library};
use crate::text::{list, quote};

pub fn judge(context: &Context) -> Vec<Judged> {
    let mut judged = Vec::from_iter(unknown_mpi(context).map(Judged::from));
    judged.extend(not_on_path(context));
    judged.extend(
        [absent(context), cannot_load(context), differs(context), wrong_library(context)]
            .into_iter()
            .flatten()
            .map(Judged::from),
    );
    if judged.iter().all(|it| it.finding.severity == Severity::Note) {
        judged.extend(files_differ(context).map(Judged::from));
    }
    judged.extend(not_inspected(context).map(Judged::from));
    judged
}

pub fn describe(context: &Context) -> Result<String, String> {
    let job = &context.snapshot.job;
    let (Some(mpi), Some(launcher)) = (&job.mpi, job.launcher()) else {
        return Err("no mpirun to compare the hosts with".to_owned());
    };
    let checked = context
        .snapshot
        .remotes()
        .filter(|host| host.node.probe(Role::Daemon).is_some_and(|it| it.entry().is_some()))
        .count();
    let place = if checked > 0 { "on every host".to_owned() } else { format!("at {}", launcher.path) };
    let built = job
        .program
        .as_ref()
        .filter(|_| linked(context).is_some())
        .map(|program| format!("; {program} was built for it"));
    Ok(format!("{} {place}{}", mpi.title, built.unwrap_or_default()))
}

fn is_missing(probe: &PathProbe) -> bool {
    matches!(probe.state, PathState::Missing { .. } | PathState::Denied { .. } | PathState::Stale { .. })
        || probe.entry().is_some_and(|it| !it.executable)
}

/// Whether the launcher's installation is not where it should be on this host.
pub fn lacks_installation(host: Reached) -> bool {
    let lacks_daemon = host.node.probe(Role::Daemon).is_some_and(is_missing)
        && host.node.probe(Role::DaemonBesideLauncher).is_none_or(is_missing);
    let lacks_libraries =
        host.node.probe(Role::Daemon).and_then(PathProbe::libraries).is_some_and(|it| !it.missing.is_empty());
    host.id != LAUNCH && (lacks_daemon || lacks_libraries || host.node.mpi_version.is_some())
}

/// The program's libraries on some host, if MPI's are among them.
fn linked<'a>(context: &Context<'a>) -> Option<&'a Libraries> {
    let probes = context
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

fn unknown_mpi(context: &Context) -> Option<Finding> {
    let job = &context.snapshot.job;
    let effect = "what breaks every MPI is reported as an error, and what breaks some as a warning";
    match &job.mpi {
        None => {
            let severity =
                if linked(context).is_some() && job.allocation.is_none() { Severity::Warning } else { Severity::Note };
            let finding =
                Finding::new(severity, "mpi.not-found", "there is no mpirun or mpiexec on PATH").effect(effect);
            Some(
                finding.fix(Fix::advice(
                    "load your MPI as you do for a job, often with `module load`, or name it with --mpi",
                )),
            )
        }
        Some(mpi) if mpi.flavor.is_none() => Some(
            Finding::new(
                Severity::Note,
                "mpi.unmodelled",
                format!("{} is not a launcher that clustercheck models", mpi.title),
            )
            .effect(effect),
        ),
        Some(_) => None,
    }
}

/// The daemon's name, and the remote hosts whose probe of it `select` picks.
fn daemons<'a>(
    context: &Context<'a>,
    select: impl Fn(Reached, &PathProbe) -> bool,
) -> Option<(&'a str, Vec<Reached<'a>>, Vec<NodeId>)> {
    let hosts: Vec<Reached> = context
        .snapshot
        .remotes()
        .filter(|&host| host.node.probe(Role::Daemon).is_some_and(|it| select(host, it)))
        .collect();
    let nodes = distinct(hosts.iter().map(|host| host.id));
    Some((&hosts.first()?.node.probe(Role::Daemon)?.path, hosts, nodes))
}

fn has_own_beside_launcher(context: &Context, host: Reached) -> bool {
    let original = context.snapshot.nodes[LAUNCH].probe(Role::Daemon).and_then(PathProbe::file);
    host.node
        .probe(Role::DaemonBesideLauncher)
        .and_then(PathProbe::file)
        .zip(original)
        .is_some_and(|(it, original)| it.is_same_as(original))
}

fn not_on_path(context: &Context) -> Option<Judged> {
    let launcher = context.snapshot.job.launcher()?;
    let is_by_name = !context.model.daemon(launcher).contains('/');
    let (name, hosts, nodes) = daemons(context, |host, probe| {
        is_by_name && is_missing(probe) && host.node.probe(Role::DaemonBesideLauncher).is_some_and(|it| !is_missing(it))
    })?;
    let finding = context
        .finding(
            Severity::Error,
            "mpi.daemon-not-on-path",
            format!("a non-interactive login to {} does not find `{name}`", context.names(&nodes)),
            &nodes,
        )
        .seen(format!(
            "it is in {}, but on {} PATH is {}",
            launcher.directory,
            hosts[0].name(),
            hosts[0].machine.variable("PATH").unwrap_or("empty")
        ))
        .effect(format!("\"{name}: command not found\", and {}", context.model.symptom(Failure::Login)))
        .fix(Fix::advice(format!(
            "or start mpirun by its full path, {}, which makes it tell the hosts where it lives",
            quote(&format!("{}/mpirun", launcher.directory))
        )))
        .fix(Fix::advice(format!(
            "for good, put {} on PATH at the top of ~/.bashrc, above any early return",
            launcher.directory
        )));
    Some(finding.cured_by(Remedy::Daemon(format!("{}/{name}", launcher.directory))))
}

fn absent(context: &Context) -> Option<Finding> {
    let (mpi, launcher) = (context.snapshot.job.mpi.as_ref()?, context.snapshot.job.launcher()?);
    let is_absent = |host: Reached, probe: &PathProbe| {
        is_missing(probe) && host.node.probe(Role::DaemonBesideLauncher).is_none_or(is_missing)
    };
    let (name, hosts, nodes) = daemons(context, is_absent)?;
    let seen = hosts.iter().map(|host| match &host.node.mpi_version {
        Some(other) => (host.id, format!("{} holds {other}, and no usable {name}", launcher.directory)),
        None => (host.id, format!("there is no usable {name}")),
    });
    let finding = context
        .finding(
            Severity::Error,
            "mpi.daemon-missing",
            format!("{} is not installed on {}", mpi.title, context.names(&nodes)),
            &nodes,
        )
        .seen_all(context.observations(seen))
        .effect(context.model.symptom(Failure::Login))
        .fix(Fix::advice(format!(
            "install the same build in {} there, or use an MPI in a shared directory",
            launcher.directory.trim_end_matches("/bin")
        )));
    Some(finding)
}

fn cannot_load(context: &Context) -> Option<Finding> {
    let missing = |probe: &PathProbe| probe.libraries().map(|it| list(&it.missing)).filter(|names| !names.is_empty());
    let (name, hosts, nodes) = daemons(context, |_, probe| missing(probe).is_some())?;
    let seen = hosts.iter().filter_map(|host| {
        Some((host.id, format!("the loader cannot find {}", missing(host.node.probe(Role::Daemon)?)?)))
    });
    let advice = "install them there, or set LD_LIBRARY_PATH at the top of ~/.bashrc; a daemon does not get this shell's environment";
    let finding = context
        .finding(
            Severity::Error,
            "mpi.daemon-broken",
            format!("`{name}` cannot load its libraries on {}", context.names(&nodes)),
            &nodes,
        )
        .seen_all(context.observations(seen))
        .effect(context.model.symptom(Failure::Login))
        .fix(Fix::advice(advice));
    Some(finding)
}

fn differs(context: &Context) -> Option<Finding> {
    let launcher = context.snapshot.job.launcher()?;
    let (ours, original) = (launcher.version.as_ref()?, context.snapshot.nodes[LAUNCH].probe(Role::Daemon)?.file()?);
    let is_other_build = |probe: &PathProbe| {
        let loads = probe.libraries().is_none_or(|it| it.missing.is_empty());
        loads
            && !is_missing(probe)
            && probe.file().is_some_and(|it| !it.is_same_as(original) || !it.has_same_mpi_as(original))
    };
    let clashes = |host: Reached| host.node.mpi_version.as_ref().is_some_and(|theirs| !theirs.works_with(ours));
    let clashing = daemons(context, |host, probe| is_other_build(probe) && clashes(host));
    let is_fatal = clashing.is_some();
    let (_, hosts, nodes) = clashing.or_else(|| daemons(context, |_, probe| is_other_build(probe)))?;
    let seen = hosts.iter().filter_map(|host| {
        let version = host.node.mpi_version.as_ref().map_or("an unknown version".to_owned(), ToString::to_string);
        Some((host.id, format!("{} is {version}", host.node.probe(Role::Daemon)?.entry()?.real_path)))
    });
    let names = context.names(&nodes);
    let finding = match is_fatal {
        true => context
            .finding(
                Severity::Error,
                "mpi.version-differs",
                format!("a login to {names} finds another release than {ours}"),
                &nodes,
            )
            .effect("the daemons cannot understand each other, and the job stops or hangs"),
        false => context
            .finding(
                Severity::Warning,
                "mpi.build-differs",
                format!("a login to {names} finds another build of {ours}"),
                &nodes,
            )
            .effect("the job usually starts, but builds with different options can misread each other's messages"),
    };
    let fix = match hosts.iter().all(|&host| has_own_beside_launcher(context, host)) {
        true => format!("start mpirun by its full path, {}, so that every host uses this one", quote(&launcher.path)),
        false => "install one build on every host, or use an MPI in a shared directory".to_owned(),
    };
    Some(finding.seen_all(context.observations(seen)).fix(Fix::advice(fix)))
}

/// The installation's other files, on hosts that run its daemon.
fn files_differ(context: &Context) -> Option<Finding> {
    let launch = &context.snapshot.nodes[LAUNCH];
    let daemon = |node: &'_ Node| Some(node.probe(Role::Daemon)?.entry()?.real_path.clone());
    let loads_program =
        |host: &Reached| host.node.paths.iter().filter_map(PathProbe::libraries).all(|it| it.missing.is_empty());
    let mut seen: Vec<(bool, NodeId, String)> = Vec::new();
    for host in context.snapshot.remotes().filter(|host| daemon(host.node) == daemon(launch)).filter(loads_program) {
        for probe in host.node.paths.iter().filter(|probe| probe.role == Role::MpiFile) {
            let Some(original) = launch.probe_at(Role::MpiFile, &probe.path).and_then(PathProbe::file) else {
                continue;
            };
            match probe.file() {
                Some(file)
                    if file.stamp.bytes == original.stamp.bytes
                        && (file.digest.is_none() || file.is_same_as(original)) => {}
                Some(_) => seen.push((false, host.id, format!("{} is not the launch host's", probe.path))),
                None if matches!(probe.state, PathState::Hung { .. }) => {}
                None => seen.push((
                    probe.path.contains(".so") && !context.on_fabric,
                    host.id,
                    format!("{} is missing", probe.path),
                )),
            }
        }
    }
    let is_fatal = seen.iter().map(|(is_fatal, ..)| *is_fatal).max()?;
    seen.retain(|(own, ..)| *own == is_fatal);
    let nodes = distinct(seen.iter().map(|(_, node, _)| *node));
    let (severity, what, effect) = match is_fatal {
        true => (Severity::Error, "is incomplete", "the ranks there cannot start, or cannot reach the others"),
        false => (
            Severity::Warning,
            "differs",
            "the ranks there may behave differently; settings files of other hosts are not read",
        ),
    };
    let finding = context
        .finding(
            severity,
            "mpi.build-differs",
            format!("the MPI installation {what} on {}", context.names(&nodes)),
            &nodes,
        )
        .seen_all(context.observations(seen.into_iter().map(|(_, node, what)| (node, what))))
        .effect(effect)
        .fix(Fix::advice("install one build on every host, or use an MPI in a shared directory"));
    Some(finding)
}

fn wrong_library(context: &Context) -> Option<Finding> {
    let job = &context.snapshot.job;
    let (mpi, launcher, program, libraries) =
        (job.mpi.as_ref()?, job.launcher()?, job.program.as_ref()?, linked(context)?);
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

fn not_inspected(context: &Context) -> Option<Finding> {
    let program = context.snapshot.job.program.as_ref().filter(|_| linked(context).is_none())?;
    let file = context.snapshot.workers().find_map(|host| host.node.probe(Role::Program)?.file())?;
    let name = program.rsplit('/').next().unwrap_or(program);
    let what = match &file.format {
        _ if ["singularity", "apptainer", "docker", "podman", "shifter", "ch-run", "enroot"].contains(&name) => {
            "starts a container"
        }
        _ if name.starts_with("python") => "has no mpi4py that could be found",
        Format::Script { .. } | Format::Other => "is a script",
        Format::Elf { native: false, .. } => return None,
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
