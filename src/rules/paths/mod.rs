//! The directories that the job needs: there, usable, and the same everywhere.

mod libraries;
mod obstacles;
mod program;
mod sharing;

use std::path::Path;

use crate::base::text::quote;
use crate::facts::{Entry, LAUNCH, NodeId, PathState, Probe, ReachedHost, Role};
use crate::job::Severity;
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[Rule::one(&[Code::PathsHung], hung).needs(&[Probe::Paths])];

pub const ALL_RULES: &[&[Rule]] = &[RULES, obstacles::RULES, sharing::RULES, program::RULES, libraries::RULES];

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let snapshot = cluster.snapshot;
    let job = &snapshot.job;
    snapshot.workers().next().ok_or("no host could be asked")?;
    let home = cluster.launch().and_then(|launch| launch.machine.variable("HOME"));
    let shown = |path: &str| match home.and_then(|home| Path::new(path).strip_prefix(home).ok()) {
        Some(rest) => format!("~/{}", rest.display()).trim_end_matches('/').to_owned(),
        None => path.to_owned(),
    };
    let state = |role, path: &str| {
        let mut remotes = snapshot.remotes().filter_map(|host| host.node.probe_at(role, path)).peekable();
        let is_alone = remotes.peek().is_none();
        let what = match remotes.map(|it| it.directory().map(|it| it.has_token)).min() {
            _ if is_alone => "is usable",
            Some(Some(Some(true))) => "is one shared directory",
            Some(Some(_)) => "is on every host",
            _ => "is the same everywhere",
        };
        format!("{} {what}", shown(path))
    };
    let extras = job.paths.iter().map(|path| state(Role::Extra, path));
    let parts = [state(Role::WorkingDirectory, &job.working_directory)].into_iter().chain(
        job.program
            .iter()
            .filter(|_| !job.rank.is_python && job.rank.container.is_none())
            .map(|it| state(Role::Program, it)),
    );
    Ok(parts.chain(extras).collect::<Vec<_>>().join("; "))
}

fn hung(cluster: &Cluster) -> Option<Finding> {
    let first_hung = |host: ReachedHost| {
        let seen = host.node.paths.iter().find_map(|probe| match &probe.state {
            PathState::Hung { mount: Some(mount) } => Some(format!("no answer for {}, on {mount}", probe.path)),
            PathState::Hung { mount: None } => Some(format!("no answer for {}", probe.path)),
            _ => None,
        });
        Some((host.id, seen?))
    };
    let seen = cluster.snapshot.all_reached().filter_map(first_hung);
    let summary = |hosts: &str| naming!(hosts, "a file system does not answer on {hosts}");
    let finding = Finding { inconclusive: true, ..cluster.about(Severity::Warning, Code::PathsHung, summary, seen)? };
    let fix = Fix::advice("see that the file server is up and reachable, then remount").as_root().on(&finding.hosts);
    Some(
        finding
            .effect("unless the file system is only very slow, the job hangs at start-up, and says nothing")
            .fix(fix),
    )
}

/// Copies the launch host's file or directory to the same place on these hosts. A link to it is followed.
fn copy_to(cluster: &Cluster, path: &str, original: &Entry, nodes: &[NodeId]) -> Fix {
    let (options, source) =
        if original.directory.is_some() { ("-cPf", format!("{path}/.")) } else { ("-chPf", path.to_owned()) };
    let hosts = crate::base::text::command_line(
        cluster.hosts_of(nodes).into_iter().filter(|&name| name != cluster.name(LAUNCH)),
    );
    let command = format!("for h in {hosts}; do tar {options} - {} | ssh \"$h\" tar -xPf -; done", quote(&source));
    Fix::run("use a directory that all hosts share, or copy the file from this machine", command)
}
