//! Options that this MPI turns down, however sound the hosts are.

use crate::base::text::{list, shorten, suggestion};
use crate::facts::LAUNCH;
use crate::job::hosts::Source;
use crate::job::{Flavor, Refusal, SchedulerSupport, Severity, StarterKind};
use crate::launch::line::options::{Syntax, known_options};
use crate::launch::line::values;
use crate::rules::cluster::{Cluster, Judged};
use crate::rules::finding::{Finding, Fix};

const STOPS: &str = "the launcher stops, and the job does not run";

pub fn refused(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let (title, flavor) = (job.mpi.as_ref().map_or("the launcher", |mpi| &mpi.title), cluster.model.flavor());
    let (summary, advice) = match job.refusal.as_ref()? {
        Refusal::UnknownOption(option) => {
            let name = option.trim_start_matches('-');
            let known =
                known_options(Syntax::of_mpirun(Some(flavor.family()))).filter(|it| *it != name && it.len() > 2);
            (format!("{title} has no option `{option}`"), format!("correct or remove it{}", suggestion(name, known)))
        }
        Refusal::ForeignOption(option) => (
            format!("`{option}` is another MPI's option, and the launcher is {title}"),
            "load the MPI that the line was written for, or use this one's option".to_owned(),
        ),
        Refusal::JoinedValue(option) => {
            (format!("{title} does not take `{option}=VALUE`"), "write a space in place of the `=`".to_owned())
        }
        Refusal::UnknownPolicy { option, policy } => (
            format!("{title} has no `--{option} {}`", shorten(policy, 40)),
            format!("choose from {}", list(&values::policies(job.flavor()?, option)?)),
        ),
        Refusal::BadValue { option, value, advice } => {
            (format!("{title} cannot read `{}` as the value of `{option}`", shorten(value, 60)), advice.clone())
        }
        Refusal::Repeated(option) => {
            (format!("the launch line gives `{option}` twice"), "keep one of the two".to_owned())
        }
        Refusal::Conflict([one, other]) => (
            format!("{title} does not take `{one}` together with `{other}`"),
            "change or drop one of the two".to_owned(),
        ),
        Refusal::NoFile(path) => {
            (format!("the launch line names the file {path}, which does not exist"), "correct the path".to_owned())
        }
        Refusal::HostRange => (
            format!("{title} does not expand a range of hosts"),
            format!(
                "name each host, or launch with the file that `{} --dry-run --write-hostfile hosts.txt` writes",
                job.hosts.given_to("clustercheck")
            ),
        ),
        Refusal::NoProgram => (
            "the launch line, or a line of its file, names no program".to_owned(),
            "add it; a shell variable that should hold it may be empty".to_owned(),
        ),
        Refusal::LongDash => (
            "an option starts with a long dash, so it is taken for the program".to_owned(),
            "retype it with `-`".to_owned(),
        ),
        Refusal::LineWithoutProgram => {
            (format!("{title} takes no comment or blank line in the file of `--app`"), "remove those lines".to_owned())
        }
        Refusal::NoOutputFolder(folder) => (
            format!("the ranks' output is to go in {folder}, which does not exist"),
            "make that directory, or name another".to_owned(),
        ),
        Refusal::BySrun(said) => (format!("srun refuses the line: {said}"), "correct or remove that option".to_owned()),
        Refusal::AsRoot => {
            let finding = Finding::new(Severity::Error, "mpi.run-as-root", format!("{title} does not run as root"));
            return Some(finding.effect(STOPS).fix(Fix::advice("launch as another user, or add --allow-run-as-root")));
        }
    };
    Some(Finding::new(Severity::Error, "mpi.bad-option", summary).effect(STOPS).fix(Fix::advice(advice)))
}

/// A scheduler may find the hosts free and take them, so it is not known that the job fails.
pub fn outside_scheduler(cluster: &Cluster) -> Option<Judged> {
    let is_outside = cluster.snapshot.job.allocation.is_none() && cluster.snapshot.nodes.len() > 1;
    let variable = cluster.model.other_starter().filter(|_| is_outside)?;
    let starter = shorten(cluster.snapshot.job.settings.get(variable)?, 40);
    let finding = Finding::unknown(
        "mpi.no-allocation",
        format!("mpirun is told to start through `{starter}` and not ssh, outside any allocation"),
    )
    .seen_all(cluster.source_of(variable))
    .effect("the job fails, or waits in the queue; the logins that were checked are not the way that it takes");
    Some(cluster.without(finding, variable))
}

pub fn unallocated(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let is_open = job.placement.starter == Some(StarterKind::Srun) && job.hosts.source == Source::ThisMachine;
    let finding =
        Finding::unknown("mpi.no-allocation", "srun has yet to choose the hosts, so only this machine was checked")
            .effect("nothing is known of the hosts that the job will get")
            .fix(Fix::advice("run this inside `salloc`, or in the batch script before srun"));
    (is_open && job.refusal.is_none()).then_some(finding)
}

pub fn ignored_allocation(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let is_left_to_mpirun =
        matches!(job.hosts.source, Source::Allocation(_)) && job.placement.starter != Some(StarterKind::Srun);
    job.allocation
        .as_ref()
        .filter(|it| it.support == SchedulerSupport::None && is_left_to_mpirun && cluster.is_multi_host())?;
    let summary = format!(
        "{} was built without support for this scheduler, so it does not see the allocation",
        job.mpi.as_ref()?.title
    );
    let write = Fix::run(
        "write the hosts to a file, and give mpirun `--hostfile job-hosts.txt`",
        "clustercheck --dry-run --write-hostfile job-hosts.txt",
    );
    let finding = Finding::new(Severity::Warning, "mpi.ignores-allocation", summary)
        .effect("unless mpirun is given a hostfile, every rank starts on this host")
        .fix(write);
    Some(finding.into_note_if(job.placement.starter.is_none()))
}

/// It failed under 4.0.1, 4.1.6 and 5.0.8, but may work in another build.
pub fn preloaded(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let is_copied = cluster.model.flavor() == Flavor::OpenMpi5 || cluster.rank_hosts().any(|host| host.id != LAUNCH);
    let copies_files = job.sends_files && cluster.model.flavor() == Flavor::OpenMpi5;
    let finding = Finding::unknown("mpi.bad-option", "mpirun is to copy files to the hosts, which often fails")
        .effect("in the builds that were tried, the launcher crashes, or cannot find its own copy")
        .fix(Fix::advice("drop the `--preload` option, and put the files in a directory that every host has"));
    (job.refusal.is_none()
        && job.placement.starter == Some(StarterKind::Mpirun)
        && (copies_files || (job.sends_program && is_copied)))
        .then_some(finding)
}
