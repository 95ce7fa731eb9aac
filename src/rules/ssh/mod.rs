//! The launcher's logins, and ours.

mod jumps;
mod keys;
mod options;
mod shells;
mod wording;

use super::cluster::{Cluster, Judged, distinct, group};
use crate::base::text::{count, quote};
use crate::facts::{Cause, Login, NodeId, Stage, Via};
use crate::job::Severity;
use crate::launch::{Failure, Remedy, wiring};
use crate::rules::finding::{Finding, Fix};

pub fn judge(cluster: &Cluster) -> Vec<Judged> {
    let snapshot = cluster.snapshot;
    let logins = snapshot.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.login.as_ref()?)));
    let failed = logins.filter_map(|(id, login)| {
        let cause = login.cause().filter(|_| !jumps::explains(cluster, login))?;
        let was_accepted = matches!(cause, Cause::Silent | Cause::Closed) && login.stage >= Stage::Accepted;
        Some(((cause, was_accepted), (id, login)))
    });
    let findings = group(failed)
        .into_iter()
        .filter_map(|((cause, was_accepted), logins)| wording::finding(cluster, cause, was_accepted, &logins));
    let findings = jumps::judge(cluster).into_iter().chain(findings).chain(options::judge(cluster));
    findings.map(Judged::from).chain(shells::judge(cluster)).chain(between_nodes(cluster)).collect()
}

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let snapshot = cluster.snapshot;
    let logins: Vec<&Login> = snapshot.remotes().filter_map(|host| host.node.login.as_ref()).collect();
    let Some(slowest) = logins.iter().map(|login| login.millis).max() else {
        return Err(if snapshot.nodes.len() == 1 {
            "this machine needs no login"
        } else {
            "no other host could be tried"
        }
        .to_owned());
    };
    let slowest = format!("slowest {:.1} s", slowest as f64 / 1000.0);
    let between = match (snapshot.tree_logins.len(), wiring::spawn_tree(snapshot, cluster.model).len()) {
        (0, _) => String::new(),
        (tried, needed) if tried >= needed => format!("; {tried} between nodes"),
        (tried, needed) => format!("; {tried} of {needed} between nodes, the rest being set up alike"),
    };
    Ok(match snapshot.via {
        Via::Srun => format!("not needed: srun started {}, {slowest}", count(logins.len(), "host")),
        Via::Ssh => format!("{}, {slowest}{between}", count(logins.len(), "login")),
        Via::BuiltinSsh => format!(
            "{} by the built-in client, {slowest}; mpirun's own login path was not tested",
            count(logins.len(), "login")
        ),
    })
}

/// A login matters only if the launcher makes it.
pub fn unless_scheduled(cluster: &Cluster, finding: Finding) -> Finding {
    if finding.severity != Severity::Error
        || cluster.snapshot.via == Via::Srun
        || !cluster.snapshot.job.is_scheduler_launched()
    {
        return finding;
    }
    let effect =
        "mpirun would start these hosts through the scheduler, so the job may run; but they could not be checked";
    Finding { severity: Severity::Warning, inconclusive: true, effect: effect.to_owned(), ..finding }
}

fn between_nodes(cluster: &Cluster) -> Option<Judged> {
    let snapshot = cluster.snapshot;
    let needed: std::collections::HashSet<(NodeId, NodeId)> =
        wiring::spawn_tree(snapshot, cluster.model).into_iter().collect();
    let failed: Vec<_> = snapshot
        .tree_logins
        .iter()
        .filter(|it| it.login.failure.is_some() && needed.contains(&(it.parent, it.child)))
        .collect();
    let first = failed.first()?;
    let parents = distinct(failed.iter().map(|it| it.parent));
    let summary =
        format!("{} cannot log in to other nodes, as the launcher's spawn tree needs", cluster.names(&parents));
    let seen = failed.iter().map(|it| {
        let said = it.login.said().last().map_or("no answer in time", String::as_str);
        format!("{} to {}: {said}", cluster.name(it.parent), it.login.name)
    });
    let finding = match failed.iter().all(|it| it.login.cause() == Some(Cause::Silent)) {
        true => cluster.unknown("ssh.between-nodes", summary, &parents),
        false => cluster.finding(Severity::Error, "ssh.between-nodes", summary, &parents),
    };
    let finding = finding
        .seen_all(super::cluster::examples(seen))
        .effect(format!("{}; a smaller job would start", cluster.model.symptom(Failure::Login)))
        .fix(
            Fix::run(
                "for good, give the nodes your key and known hosts, until this works",
                format!("ssh -o BatchMode=yes {} true", quote(&first.login.name)),
            )
            .on([cluster.name(first.parent)]),
        );
    Some(finding.cured_by(Remedy::FlatTree))
}
