//! The launcher's logins, and ours.

mod jumps;
mod keys;
mod logins;
mod options;
mod shells;
mod tree;

pub use self::logins::{last_words, wait_longer};
use crate::base::text::count;
use crate::facts::Login;
use crate::job::Severity;
use crate::rules::finding::Finding;
use crate::rules::{Cluster, Code, Rule};

pub const ALL_RULES: &[&[Rule]] = &[jumps::RULES, logins::RULES, options::RULES, shells::RULES, tree::RULES];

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
    let between = match (snapshot.tree_logins.items().len(), cluster.plan.tree.len()) {
        (0, _) => String::new(),
        (tried, needed) if tried >= needed => format!("; {tried} between nodes"),
        (tried, needed) => format!("; {tried} of {needed} between nodes, the rest being set up alike"),
    };
    Ok(match snapshot.via.scheduler_command() {
        Some(command) => format!("not needed: {command} reached {}, {slowest}", count(logins.len(), "other host")),
        None if snapshot.via.is_launchers_login() => format!("{}, {slowest}{between}", count(logins.len(), "login")),
        None => format!(
            "{} by the built-in client, {slowest}; mpirun's own login path was not tested",
            count(logins.len(), "login")
        ),
    })
}

/// A login matters only if the launcher makes it.
pub fn unless_scheduled(cluster: &Cluster, finding: Finding) -> Finding {
    let logins = &cluster.plan.startup.logins;
    let is_host_lost = [Code::SshNoRoute, Code::SshTimeout].iter().any(|code| finding.code == *code);
    let effect = match () {
        () if finding.severity != Severity::Error || cluster.snapshot.via.is_scheduled() => return finding,
        () if logins.are_optional && !is_host_lost => {
            "these hosts could not be checked. The job may run, if you start it there in another way"
        }
        () if logins.are_made => return finding,
        () => "the scheduler would start the job on these hosts, so it may run; but they could not be checked",
    };
    Finding { severity: Severity::Warning, inconclusive: true, effect: effect.to_owned(), ..finding }
}
