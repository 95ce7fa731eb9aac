//! The connections over which Slurm's PMI introduces the ranks to each other.

use crate::facts::{BrokenRelay, Probe, RelayPort};
use crate::job::Severity;
use crate::launch::Remedy;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{distinct, examples};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[Rule::one(&[Code::SchedulerPmiBlocked], blocked)
    .needs(&[Probe::Paths, Probe::Cores, Probe::Scheduler])
    .explained_by(&[Code::PortsDropped, Code::PortsRejected, Code::PortsRefused, Code::IfaceNoCommonNetwork])];

fn blocked(cluster: &Cluster) -> Option<Finding> {
    let snapshot = cluster.snapshot;
    let needed = cluster.plan.relays();
    let is_needed = |relay: &&BrokenRelay| needed.contains(&(relay.from, relay.to, relay.port));
    let broken = Vec::from_iter(snapshot.steps.broken_relays.iter().filter(is_needed));
    let port = broken.iter().map(|relay| relay.port).min()?;
    let broken = Vec::from_iter(broken.into_iter().filter(|relay| relay.port == port));
    let is_unresolved = broken.iter().all(|relay| relay.reply == crate::facts::Reply::Unresolvable);
    let nodes = distinct(broken.iter().map(|relay| if is_unresolved { relay.from } else { relay.to }));
    let hosts = cluster.names(&nodes);
    let (summary, advice) = match port {
        _ if is_unresolved => (
            naming!(hosts, "{hosts} cannot resolve the names of the job's other nodes, which Slurm's PMIx needs"),
            "add those names to /etc/hosts or to DNS".to_owned(),
        ),
        RelayPort::Slurmd => (
            naming!(hosts, "other nodes cannot reach slurmd on {hosts}, which Slurm's PMIx needs"),
            format!("admit TCP port {} from every node", snapshot.slurm.seen()?.slurmd_port),
        ),
        RelayPort::StepDaemon => (
            naming!(hosts, "Slurm's PMIx cannot connect to {hosts} on the ports that the kernel chooses"),
            "to fix this permanently, allow those TCP ports from every node, or set PMIxDirectConn=false in mpi.conf"
                .to_owned(),
        ),
        RelayPort::Srun => (
            naming!(hosts, "Slurm's PMI-2 cannot connect to srun on {hosts}, on a port outside SrunPortRange"),
            "admit every TCP port from the nodes, or upgrade to Slurm 23.11, which keeps to that range".to_owned(),
        ),
    };
    let line =
        |it: &&BrokenRelay| format!("from {} to {}: {}", cluster.name(it.from), cluster.name(it.to), it.reply.words());
    let finding = cluster
        .finding(Severity::Error, Code::SchedulerPmiBlocked, summary, &nodes)
        .seen_all(examples(broken.iter().map(line)))
        .effect("the ranks start, and then hang or abort in MPI_Init")
        .fix(Fix::advice(advice).as_root().on(cluster.hosts_of(&nodes)));
    Some(finding.cured_by((port == RelayPort::StepDaemon && !is_unresolved).then_some(Remedy::IndirectPmi)))
}
