//! Why Grid Engine cannot start a task on a node.

use crate::facts::{Cause, Login, Stage, Via};
use crate::job::Severity;
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::ssh::{last_words, wait_longer};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[Rule::one(&[Code::SchedulerStepFailed], task_failed).always_shown()];

fn task_failed(cluster: &Cluster) -> Option<Finding> {
    let logins = cluster.snapshot.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.login.as_ref()?)));
    let has_failed = |login: &Login| matches!(login.cause(), Some(Cause::Closed | Cause::Silent | Cause::NoClient));
    let failed = Vec::from_iter(logins.filter(|(_, login)| cluster.snapshot.via == Via::Qrsh && has_failed(login)));
    let says = |sign: &str| failed.iter().flat_map(|(_, login)| login.said()).any(|line| line.contains(sign));
    let seen = failed.iter().map(|(id, login)| (*id, last_words(login)));
    let finding = cluster
        .about(
            Severity::Error,
            Code::SchedulerStepFailed,
            |hosts| naming!(hosts, "qrsh cannot start a task on {hosts}"),
            seen,
        )?
        .effect("mpirun starts its daemons with qrsh too, and stops or hangs");
    let hosts = finding.hosts.clone();
    let forbids_tasks = failed.iter().flat_map(|(_, login)| &login.failure).any(|failure| failure.forbids_tasks);
    Some(if forbids_tasks {
        finding.fix(Fix::run(
            "submit to a parallel environment that has `control_slaves TRUE`; to list them",
            "qconf -spl",
        ))
    } else if says("failed sending task") {
        finding.fix(Fix::advice("see that the machine is on, and that sge_execd runs there").as_root().on(hosts))
    } else if failed.iter().all(|(_, login)| login.stage == Stage::Accepted) {
        let advice =
            "each task connects back to qrsh, on any TCP port; see that this machine's firewall lets the nodes in";
        finding.fixes([Fix::advice(advice).as_root().tentative(), wait_longer()]).into_unknown()
    } else {
        let advice = Fix::advice(
            "if the job is running already, its ranks hold the slots; check before it starts, or add `--via ssh`",
        );
        finding.fixes([advice, wait_longer()]).into_unknown()
    })
}
