//! Options that this MPI turns down, however sound the hosts are.

use crate::base::text::{list, shorten, suggestion};
use crate::facts::{LAUNCH, Probe};
use crate::job::hosts::Source;
use crate::job::{Refusal, SchedulerSupport, Severity};
use crate::launch::line::refusal::{known_options, known_policies};
use crate::launch::{Copying, Flaw, StartedBy, slurm};
use crate::rules::finding::{Finding, Fix};
use crate::rules::{Cluster, Code, Rule, scheduler};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::MpiBadOption, Code::MpiRunAsRoot], refused).needs(&[Probe::Cores]),
    Rule::one(&[Code::MpiBadOption], preloaded),
    Rule::many(&[Code::MpiBadComponent], bad_components).needs(&[Probe::Paths, Probe::Components]),
    Rule::one(&[Code::MpiNoAllocation], outside_scheduler),
    Rule::one(&[Code::MpiNoAllocation], unallocated),
    Rule::one(&[Code::MpiIgnoresAllocation], ignored_allocation),
];

const STOPS: &str = "the launcher stops, and the job does not run";

fn refused(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let title = job.mpi.as_ref().map_or("the launcher", |mpi| &mpi.title);
    let (summary, advice) = match cluster.snapshot.refusal()? {
        Refusal::UnknownOption(option) => {
            let name = option.trim_start_matches('-');
            let known = known_options(job).filter(|it| *it != name && it.len() > 2);
            (
                format!("{title} has no option `{option}`"),
                format!("correct or remove that option{}", suggestion(name, known)),
            )
        }
        Refusal::ForeignOption(option) => (
            format!("`{option}` is another MPI's option, and the launcher is {title}"),
            "load the MPI that the line was written for, or use the option that this MPI has".to_owned(),
        ),
        Refusal::JoinedValue(option) => {
            (format!("{title} does not take `{option}=VALUE`"), "write a space in place of the `=`".to_owned())
        }
        // An empty variable leaves the next option in the place of the value.
        Refusal::UnknownPolicy { option, policy: value } | Refusal::BadValue { option, value, .. }
            if value.starts_with("--") =>
        {
            let advice = "write its value. If a variable stands there, it is empty, so set it before that line";
            (format!("the option `{option}` has no value"), advice.to_owned())
        }
        Refusal::UnknownPolicy { option, policy } => (
            format!("{title} has no `--{option} {}`", shorten(policy, 40)),
            format!("choose from {}", list(&known_policies(job, option)?)),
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
            "add the program; a shell variable that should hold its name may be empty".to_owned(),
        ),
        Refusal::LongDash => (
            "an option starts with a long dash, so it is taken for the program".to_owned(),
            "type the option again, with `-`".to_owned(),
        ),
        Refusal::LineWithoutProgram => {
            (format!("{title} takes no comment or blank line in the file of `--app`"), "remove those lines".to_owned())
        }
        Refusal::NoOutputFolder(folder) => (
            format!("the ranks' output is to go in {folder}, which does not exist"),
            "make that directory, or name another".to_owned(),
        ),
        Refusal::BySrun(said) if said.contains(slurm::UNAVAILABLE) => {
            let finding = Finding::new(
                Severity::Error,
                Code::MpiBadOption,
                "Slurm cannot give srun the nodes that the line asks for",
            );
            let finding = finding
                .seen_all(format!("`srun --test-only` says: {said}").lines().map(str::to_owned))
                .effect("srun stops, or waits in the queue");
            return Some(finding.fix(scheduler::ask_for_other_nodes()));
        }
        Refusal::BySrun(said) => {
            let mut lines = said.lines();
            let summary = format!("srun refuses the line: {}", lines.next().unwrap_or_default());
            let finding = Finding::new(Severity::Error, Code::MpiBadOption, summary).seen_all(lines.map(str::to_owned));
            return Some(finding.effect(STOPS).fix(Fix::advice("correct or remove that option")));
        }
        Refusal::AsRoot => {
            let finding = Finding::new(Severity::Error, Code::MpiRunAsRoot, format!("{title} does not run as root"));
            return Some(finding.effect(STOPS).fix(Fix::advice("launch as another user, or add --allow-run-as-root")));
        }
    };
    Some(Finding::new(Severity::Error, Code::MpiBadOption, summary).effect(STOPS).fix(Fix::advice(advice)))
}

/// A scheduler may find the hosts free and take them, so it is not known that the job fails.
fn outside_scheduler(cluster: &Cluster) -> Option<Finding> {
    let is_outside = cluster.snapshot.job.allocation.is_none() && cluster.snapshot.nodes.len() > 1;
    let variable = cluster.plan.startup.logins.replaced_by.filter(|_| is_outside)?;
    let starter = shorten(cluster.snapshot.job.settings.get(variable)?, 40);
    let finding = Finding::unknown(
        Code::MpiNoAllocation,
        format!("mpirun is told to start through `{starter}` and not ssh, outside any allocation"),
    )
    .seen_all(cluster.source_of(variable))
    .effect("the job fails, or waits in the queue; the logins that were checked are not the way that it takes");
    Some(cluster.without(finding, variable))
}

fn unallocated(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let is_open = cluster.plan.startup.started_by == StartedBy::Scheduler
        && job.hosts.source == Source::ThisMachine
        && !job.is_batch()
        && job.outlook.queued.is_none();
    let finding =
        Finding::unknown(Code::MpiNoAllocation, "srun has not chosen the hosts yet, so only this machine was checked")
            .effect("nothing is known of the hosts that the job will get")
            .fix(Fix::advice("run this inside `salloc`, or in the batch script before srun"));
    (is_open && cluster.snapshot.refusal().is_none()).then_some(finding)
}

fn ignored_allocation(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let is_left_to_mpirun = matches!(job.hosts.source, Source::Allocation(_)) && cluster.plan.startup.logins.are_made;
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
    let finding = Finding::new(Severity::Warning, Code::MpiIgnoresAllocation, summary)
        .effect("unless mpirun is given a hostfile, every rank starts on this host")
        .fix(write);
    Some(finding.into_note_if(!job.has_launch_line()))
}

/// It may work in a build that was not tried.
fn preloaded(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let fails = match cluster.plan.startup.copying {
        Copying::Works => false,
        Copying::ProgramFailsOnOtherHosts => job.sends_program && cluster.rank_hosts().any(|host| host.id != LAUNCH),
        Copying::Fails => job.sends_program || job.sends_files,
    };
    let finding = Finding::unknown(Code::MpiBadOption, "mpirun is to copy files to the hosts, which often fails")
        .effect("in the builds that were tried, the launcher crashes, or cannot find its own copy")
        .fix(Fix::advice("drop the `--preload` option, and put the files in a directory that every host has"));
    (fails && job.refusal.is_none()).then_some(finding)
}

fn bad_components(cluster: &Cluster) -> Vec<Finding> {
    let finding = |flaw: &Flaw| {
        let Flaw::BadComponent { summary, mended } = flaw else { return None };
        let finding = Finding::new(Severity::Error, Code::MpiBadComponent, summary)
            .seen_all(cluster.source_of(mended.name))
            .effect("the job stops as it starts");
        Some(cluster.mended(finding, mended.clone()))
    };
    cluster.plan.flaws.iter().filter_map(finding).collect()
}
