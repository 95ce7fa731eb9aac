//! The logins from node to node that the launcher's spawn tree needs.

use crate::base::text::quote;
use crate::facts::{Cause, NodeId, Probe};
use crate::job::Severity;
use crate::launch::{Failure, Remedy};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{distinct, examples};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[Rule::one(&[Code::SshBetweenNodes], between_nodes).needs(&[Probe::TreeLogins])];

fn between_nodes(cluster: &Cluster) -> Option<Finding> {
    let snapshot = cluster.snapshot;
    let needed: std::collections::HashSet<(NodeId, NodeId)> = cluster.plan.tree.iter().copied().collect();
    let failed: Vec<_> = snapshot
        .tree_logins
        .iter()
        .filter(|it| it.login.failure.is_some() && needed.contains(&(it.parent, it.child)))
        .collect();
    let first = failed.first()?;
    let parents = distinct(failed.iter().map(|it| it.parent));
    let summary = naming!(
        cluster.names(&parents),
        "{hosts} cannot log in to other nodes, and the launcher starts some nodes from other nodes"
    );
    let seen = failed.iter().map(|it| {
        let said = it.login.said().last().map_or("no answer in time", String::as_str);
        format!("{} to {}: {said}", cluster.name(it.parent), it.login.name)
    });
    let finding = match failed.iter().all(|it| it.login.cause() == Some(Cause::Silent)) {
        true => cluster.unknown(Code::SshBetweenNodes, summary, &parents),
        false => cluster.finding(Severity::Error, Code::SshBetweenNodes, summary, &parents),
    };
    let finding = finding
        .seen_all(examples(seen))
        .effect(format!("{}; a smaller job would start", cluster.plan.symptom(Failure::Login)))
        .fix(
            Fix::run(
                "to fix this permanently, give the nodes your key and known hosts, until this works",
                format!("ssh -o BatchMode=yes {} true", quote(&first.login.name)),
            )
            .on([cluster.name(first.parent)]),
        );
    Some(finding.cured_by(Remedy::FlatTree))
}
