//! Which MPI this is, whether every host has it, and whether the program was built for it.

mod builds;
mod daemon;
mod libfabric;
mod options;
mod program;

pub use self::daemon::lacks_installation;
pub use self::libfabric::empty_provider_list;
use crate::facts::Role;
use crate::job::Severity;
use crate::launch::abi;
use crate::rules::finding::{Finding, Fix};
use crate::rules::script::GUARD;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::MpiNotFound, Code::MpiUnmodelled], unknown_mpi),
    Rule::one(&[Code::MpiUnknownLaunch], unknown_launch).always_shown(),
];

pub const ALL_RULES: &[&[Rule]] =
    &[RULES, options::RULES, libfabric::RULES, daemon::RULES, builds::RULES, program::RULES];

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let job = &cluster.snapshot.job;
    let (Some(mpi), Some(launcher)) = (&job.mpi, job.launcher()) else {
        let own = job.mpi.as_ref().zip(abi::linked(cluster.snapshot)).filter(|_| cluster.plan.startup.daemon.is_none());
        return own
            .map(|(mpi, _)| format!("the program loads {}", mpi.title))
            .ok_or("no mpirun to compare the hosts with".to_owned());
    };
    let checked = cluster
        .snapshot
        .remotes()
        .filter(|host| host.node.probe(Role::Daemon).is_some_and(|it| it.entry().is_some()))
        .count();
    let place = if checked > 0 { "on every host".to_owned() } else { format!("at {}", launcher.path) };
    let built = job
        .program
        .as_ref()
        .filter(|_| abi::linked(cluster.snapshot).is_some())
        .map(|program| format!("; {} was built for it", if job.rank.is_python { "mpi4py" } else { program }));
    Ok(format!("{} {place}{}", mpi.title, built.unwrap_or_default()))
}

/// A command whose hosts, or way of starting, we cannot tell.
fn unknown_launch(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let is_bare =
        job.lacks_hosts && job.script.is_none() && !job.has_launch_line() && abi::linked(cluster.snapshot).is_none();
    let summary = match (job.unknown_launcher(), &job.program) {
        (Some(launcher), _) => format!("clustercheck does not know how `{launcher}` starts a job"),
        (None, Some(program)) if is_bare => {
            format!("{program} was not seen to be an MPI program, so its hosts are not known")
        }
        _ => return None,
    };
    let finding = Finding::unknown(Code::MpiUnknownLaunch, summary);
    Some(match job.lacks_hosts {
        true => finding
            .effect("only this machine was checked, so nothing is known about the other hosts of the job")
            .fixes(job.unknown_launcher().map(|_| trial()))
            .fix(
                Fix::run("give the hosts, and the program that runs on them", "clustercheck HOSTFILE -- PROGRAM")
                    .with_placeholder(),
            )
            .fix(Fix::advice(format!("in a job script, {GUARD}")))
            .fixes(
                job.unknown_launcher()
                    .is_none()
                    .then(|| Fix::advice("if the job runs only on this machine, add --local")),
            ),
        false => finding
            .effect("the hosts were checked for what stops most such jobs, but not for what only this launcher needs")
            .fix(trial())
            .fix(Fix::advice("to check only the hosts, leave out `--` and what follows")),
    })
}

fn trial() -> Fix {
    let description = "let clustercheck run this launcher, with a stand-in in place of your program";
    Fix::run(description, "clustercheck trial -- LINE").with_placeholder()
}

fn unknown_mpi(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let effect =
        "a fault that stops every MPI is reported as an error, and a fault that stops only some MPIs as a warning";
    match &job.mpi {
        _ if job.unknown_launcher().is_some()
            || job.is_pytorch()
            || (job.script.is_some() && !job.doubts.is_empty()) =>
        {
            None
        }
        None => {
            let severity = if abi::linked(cluster.snapshot).is_some() && job.allocation.is_none() {
                Severity::Warning
            } else {
                Severity::Note
            };
            let finding =
                Finding::new(severity, Code::MpiNotFound, "there is no mpirun or mpiexec on PATH").effect(effect);
            Some(
                finding.fix(Fix::advice(
                    "load your MPI as you do for a job, often with `module load`, or name it with --mpi",
                )),
            )
        }
        Some(mpi) if mpi.flavor.is_none() => Some(
            Finding::new(
                Severity::Note,
                Code::MpiUnmodelled,
                format!("{} is not a launcher that clustercheck models", mpi.title),
            )
            .effect(effect),
        ),
        Some(_) => None,
    }
}
