//! Why Slurm cannot start a task on a node.

use std::collections::HashMap;

use crate::base::text::quote;
use crate::facts::{
    Cause, LAUNCH, Login, Munge, NodeId, Observation, Outcome, Probe, Reply, SlurmNode, Slurmd, Snapshot, Stage,
    TestStep, Via,
};
use crate::job::hosts::{Source, fold};
use crate::job::{PortRange, Scope, Severity};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{examples, group};
use crate::rules::headline::{self, Headline, naming};
use crate::rules::ssh::{last_words, wait_longer};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::SchedulerNoController], no_controller).needs(&[Probe::Scheduler]),
    Rule::many(
        &[
            Code::SchedulerSlurmdDown,
            Code::SchedulerSlurmdUnreachable,
            Code::SchedulerAuthFailed,
            Code::SchedulerSpoolFull,
            Code::SchedulerNoCallback,
            Code::SchedulerStepFailed,
        ],
        broken_nodes,
    )
    .needs(&[Probe::Scheduler])
    .explained_by(&[Code::SchedulerNoController, Code::DnsUnresolvable, Code::PlacementNoPmi, Code::MpiBadOption])
    .always_shown(),
    Rule::one(&[Code::SchedulerOutOfService], out_of_service).needs(&[Probe::Scheduler]),
];

const NO_TASK: &str = "Slurm cannot start a task there, so the job fails or hangs";

/// Each of these is one finding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    SlurmdAbsent,
    SlurmdStopped,
    Unreachable,
    Munge(Munge),
    /// slurmd turned the request down, and the node could not be asked why.
    Credential,
    SpoolFull,
    /// Whether that is certain.
    NoCallback(bool),
    /// Whether Slurm blames the node.
    Failed(bool),
    Silent,
}

/// Hosts that were only typed may be for a job that mpirun starts by ssh.
fn is_slurm_optional(snapshot: &Snapshot) -> bool {
    snapshot.via != Via::Srun && snapshot.scope != Scope::Whole
}

fn no_controller(cluster: &Cluster) -> Option<Finding> {
    let Observation::Failed(said) = &cluster.snapshot.slurm else { return None };
    let advice = match said.contains("authentication") {
        true => Fix::advice("see that munged runs on this machine, with the controller's key and time").as_root(),
        false => Fix::run("see which controller is down", "scontrol ping"),
    };
    let finding = Finding::unknown(Code::SchedulerNoController, "Slurm's controller does not answer")
        .seen(said)
        .effect("no job or step starts until it does; Slurm's nodes were not checked")
        .fix(advice);
    let has_refused = |task: &Login| task.cause() == Some(Cause::Closed);
    Some(match cluster.snapshot.failed_tasks().any(|(_, task)| has_refused(task)) {
        true => Finding { severity: Severity::Error, inconclusive: false, ..finding },
        false => Finding { inconclusive: !is_slurm_optional(cluster.snapshot), ..finding },
    })
}

fn of_services(node: &SlurmNode, needs_spool: bool) -> Option<Trouble> {
    let services = node.services.as_ref()?;
    match (services.slurmd, services.munge) {
        (Slurmd::Absent, _) => Some(Trouble::SlurmdAbsent),
        (Slurmd::Stopped, _) => Some(Trouble::SlurmdStopped),
        (_, Some(munge)) if munge != Munge::Accepts => Some(Trouble::Munge(munge)),
        _ => (services.is_spool_full && needs_spool).then_some(Trouble::SpoolFull),
    }
}

fn of_task(cluster: &Cluster, task: &Login, node: &SlurmNode) -> Trouble {
    let says = |signs: &[&str]| task.said().iter().any(|line| signs.iter().any(|it| line.contains(it)));
    match (node.slurmd_reply, node.callback_reply) {
        (Some(Reply::Dialled(Outcome::Refused)), _) => Trouble::SlurmdAbsent,
        (Some(reply), _) if !reply.connects() => Trouble::Unreachable,
        (_, Some(reply)) if !reply.connects() => Trouble::NoCallback(true),
        (_, None) if task.stage == Stage::Accepted && task.cause() == Some(Cause::Silent) => {
            // Then srun hears a task over loopback, and none over the network.
            let own = cluster.snapshot.steps.own_task.as_ref();
            Trouble::NoCallback(
                own.is_some_and(|it| it.failure.is_none()) && cluster.snapshot.remotes().next().is_none(),
            )
        }
        _ if task.cause() == Some(Cause::Silent) => Trouble::Silent,
        _ if node.services.is_none() && says(&["Zero Bytes", "credential", "authentication"]) => Trouble::Credential,
        _ => Trouble::Failed(says(&["failed on node", "Node failure", "launch failed"])),
    }
}

/// What srun said of a node on which the job's own kind of step failed.
pub fn blame_in_test_step<'a>(cluster: &Cluster<'a>, node: NodeId) -> Option<&'a String> {
    let Some(TestStep::Failed(said) | TestStep::TimedOut(said)) = &cluster.snapshot.steps.test_step else {
        return None;
    };
    let name = cluster.name(node);
    said.iter()
        .find(|line| line.contains(&format!("on node {name}:")) || line.contains(&format!("-{name}: error:  mpi")))
}

fn broken_nodes(cluster: &Cluster) -> Vec<Finding> {
    let (snapshot, unknown) = (cluster.snapshot, SlurmNode::default());
    let tasks: HashMap<NodeId, &Login> = snapshot.failed_tasks().collect();
    let is_kept = matches!(snapshot.steps.test_step, Some(TestStep::Ran));
    let troubles = snapshot.nodes.iter().enumerate().filter_map(|(id, node)| {
        let (slurm, task) = (node.slurm.as_ref().unwrap_or(&unknown), tasks.get(&id));
        // A node's own check must go on seeing the fault for which it was drained.
        let is_own_check = snapshot.job.hosts.source == Source::ThisMachine;
        if snapshot.via != Via::Srun && slurm.out_of_service.is_some() && !is_own_check {
            return None;
        }
        let blame = blame_in_test_step(cluster, id);
        let trouble = of_services(slurm, !is_kept)
            .or_else(|| Some(of_task(cluster, task?, slurm)))
            .or(blame.map(|_| Trouble::Failed(true)))?;
        let words = |task: &&Login| match last_words(task) {
            words if tasks.len() > 1 => words.replace(&task.name, "HOST"),
            words => words,
        };
        let said =
            task.filter(|task| !task.said().is_empty() || trouble == Trouble::Silent).map(words).or(blame.cloned());
        Some((trouble, (id, said)))
    });
    group(troubles).into_iter().map(|(trouble, seen)| finding(cluster, trouble, seen)).collect()
}

fn finding(cluster: &Cluster, trouble: Trouble, seen: Vec<(NodeId, Option<String>)>) -> Finding {
    let snapshot = cluster.snapshot;
    let nodes = Vec::from_iter(seen.iter().map(|(node, _)| *node));
    let (hosts, config) = (cluster.names(&nodes), snapshot.slurm.seen());
    let error = |code: Code, summary: Headline| cluster.finding(Severity::Error, code, summary, &nodes).effect(NO_TASK);
    let as_root = |fix: Fix| fix.as_root().on(cluster.hosts_of(&nodes));
    let port = config.map_or(6818, |config| config.slurmd_port);
    let replies = || {
        let reply = |&node: &NodeId| Some((node, snapshot.nodes[node].slurm.as_ref()?.slurmd_reply?));
        let replies = nodes.iter().filter_map(reply);
        cluster.observations(replies.map(|(node, it)| (node, format!("a connection to port {port}: {}", it.words()))))
    };
    let finding = match trouble {
        Trouble::SlurmdAbsent => error(Code::SchedulerSlurmdDown, naming!(hosts, "slurmd is not running on {hosts}"))
            .seen_all(replies())
            .fix(as_root(Fix::run("start slurmd", "systemctl restart slurmd"))),
        Trouble::SlurmdStopped => error(Code::SchedulerSlurmdDown, naming!(hosts, "slurmd is suspended on {hosts}"))
            .fix(as_root(Fix::run("let it go on", "pkill -CONT -x slurmd"))),
        Trouble::Unreachable => {
            error(Code::SchedulerSlurmdUnreachable, naming!(hosts, "slurmd on {hosts} cannot be reached"))
                .seen_all(replies())
                .fix(as_root(Fix::advice(format!(
                    "see that the machine is on, and that its firewall admits TCP port {port}"
                ))))
        }
        Trouble::Munge(Munge::NotRunning) => {
            error(Code::SchedulerAuthFailed, naming!(hosts, "munged is not running on {hosts}"))
                .fix(as_root(Fix::run("start munge", "systemctl restart munge")))
        }
        Trouble::Munge(Munge::OtherTime) => error(
            Code::SchedulerAuthFailed,
            naming!(hosts, "munge on {hosts} refuses this machine, because their clocks differ"),
        )
        .fix(as_root(Fix::run("set the clock", "timedatectl set-ntp true"))),
        Trouble::Munge(_) => {
            error(Code::SchedulerAuthFailed, naming!(hosts, "munge on {hosts} has another key than this machine")).fix(
                as_root(Fix::advice("copy /etc/munge/munge.key from the controller, and restart munge and slurmd")),
            )
        }
        Trouble::Credential => {
            error(Code::SchedulerAuthFailed, naming!(hosts, "slurmd on {hosts} turns every request down")).fix(as_root(
                Fix::advice(
                    "see that munged runs there, that it has the controller's key, and that the clock is right",
                )
                .tentative(),
            ))
        }
        Trouble::SpoolFull => {
            let path = config.map_or("", |config| &config.spool_directory);
            error(Code::SchedulerSpoolFull, naming!(hosts, "Slurm's spool directory, {path}, is full on {hosts}"))
                .fix(as_root(Fix::advice("make room on that file system, and resume the node if Slurm has drained it")))
        }
        Trouble::NoCallback(is_certain) => return no_callback(cluster, &nodes, is_certain),
        Trouble::Failed(is_the_nodes) => {
            let finding = error(Code::SchedulerStepFailed, naming!(hosts, "srun cannot start a task on {hosts}"))
                .fix(Fix::run(
                    "see what Slurm knows of that node",
                    format!("scontrol show node {}", quote(cluster.name(nodes[0]))),
                ))
                .fix(as_root(Fix::advice("read slurmd's log; a full spool directory or a missing plug-in does this")));
            if is_the_nodes { finding } else { finding.into_unknown() }
        }
        Trouble::Silent => cluster
            .unknown(Code::SchedulerStepFailed, naming!(hosts, "srun did not start a task on {hosts} in time"), &nodes)
            .effect("the job's own launch may hang there too")
            .fix(wait_longer()),
    };
    let said = cluster.observations(seen.into_iter().filter_map(|(node, said)| Some((node, said?))));
    let states =
        nodes.iter().filter_map(|&node| Some((node, snapshot.nodes[node].slurm.as_ref()?.out_of_service.as_ref()?)));
    let finding =
        finding.seen_all(said).seen_all(cluster.observations(states.map(|(node, it)| (node, format!("it is {it}")))));
    match is_slurm_optional(snapshot) && snapshot.job.hosts.source != Source::ThisMachine {
        true => {
            Finding { severity: Severity::Warning, ..finding }.effect("a job that Slurm starts there fails or hangs")
        }
        false => finding,
    }
}

fn no_callback(cluster: &Cluster, nodes: &[NodeId], is_certain: bool) -> Finding {
    let ports = cluster.snapshot.slurm.seen().map_or(PortRange::ANY, |config| config.srun_ports);
    let (here, hosts) = (cluster.name(LAUNCH), cluster.names(nodes));
    // If other nodes get through, the launch host is not at fault.
    let culprits = if cluster.snapshot.remotes().next().is_none() { &[LAUNCH] } else { nodes };
    let summary = naming!(hosts, "the tasks on {hosts} cannot connect back to srun on {here}");
    let advice = match ports {
        PortRange::ANY => format!("set SrunPortRange in slurm.conf, and let the nodes reach those TCP ports of {here}"),
        _ => format!("let the nodes reach TCP ports {ports} of {here}, which is Slurm's SrunPortRange"),
    };
    let finding = cluster
        .finding(Severity::Error, Code::SchedulerNoCallback, summary, culprits)
        .seen("slurmd accepts the step, and then srun hears nothing from it")
        .effect("srun hangs, and prints nothing")
        .fix(Fix::advice(advice).as_root());
    if is_certain { finding } else { finding.fix(wait_longer()).into_unknown() }
}

fn out_of_service(cluster: &Cluster) -> Option<Finding> {
    let snapshot = cluster.snapshot;
    let listed = snapshot.nodes.iter().filter(|_| snapshot.via != Via::Srun);
    let listed = listed.filter_map(|node| Some((node.slurm.as_ref()?.out_of_service.as_ref()?, &node.name)));
    let by_state = group(snapshot.job.out_of_service.iter().map(|(name, state)| (state, name)).chain(listed));
    let names = Vec::from_iter(by_state.values().flatten().copied());
    let summary = naming!(headline::names(&names), "Slurm starts no jobs on {hosts}");
    let seen = by_state.iter().map(|(state, names)| format!("{}: {state}", fold(names)));
    let finding = Finding::new(Severity::Note, Code::SchedulerOutOfService, summary)
        .seen_all(examples(seen))
        .effect("Slurm has taken it out of service, so that alone is not counted as a problem");
    (!names.is_empty()).then(|| finding.on(names))
}
