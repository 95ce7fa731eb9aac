//! The program: the same everywhere, and able to load.

use std::path::{Path, PathBuf};

use super::copy_to;
use crate::base::text::{operand, quote, size};
use crate::facts::{File, Format, LAUNCH, NodeId, PathProbe, Probe, Role};
use crate::job::Severity;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::minority;
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::many(&[Code::PathsDiffers], differs).needs(&[Probe::Paths]),
    Rule::many(&[Code::PathsNotAProgram, Code::PathsWrongArchitecture, Code::PathsMissing], cannot_start)
        .needs(&[Probe::Paths]),
];

/// The program, and each `--path` that is a file.
fn differs(cluster: &Cluster) -> Vec<Finding> {
    let job = &cluster.snapshot.job;
    // Another interpreter has a finding of its own, and what a container holds differs only if its image does.
    let programs = job.program.iter().filter(|_| !job.rank.is_python && job.rank.container.is_none());
    let scripts = job.rank.wrappers.iter().filter(|it| it.starts_with('.')).map(|it| (Role::Wrapper, it));
    let image =
        cluster.snapshot.workers().find_map(|host| host.node.probe(Role::Image)).map(|it| (Role::Image, &it.path));
    let files = programs
        .map(|it| (Role::Program, it))
        .chain(scripts)
        .chain(image)
        .chain(job.paths.iter().map(|it| (Role::Extra, it)));
    files
        .filter_map(|(role, path)| Some(copies_differ(cluster, role, path)?.concerning(&job.working_directory)))
        .collect()
}

fn copies_differ(cluster: &Cluster, role: Role, path: &str) -> Option<Finding> {
    let mut kinds: Vec<&File> = Vec::new();
    let mut copies: Vec<(NodeId, usize)> = Vec::new();
    for (host, file) in cluster.rank_hosts().filter_map(|host| Some((host, host.node.probe_at(role, path)?.file()?))) {
        // Past a few kinds, telling them apart says nothing more.
        let kind = kinds.iter().take(16).position(|other| other.is_same_as(file)).unwrap_or(kinds.len());
        kinds.extend((kind == kinds.len()).then_some(file));
        copies.push((host.id, kind));
    }
    let (common, nodes) = minority(copies.iter().copied())?;
    let describe = |file: &File| {
        let modified = std::time::UNIX_EPOCH + std::time::Duration::from_nanos(file.stamp.modified_ns.max(0) as u64);
        let digest = file
            .digest
            .as_ref()
            .map(|it| format!(", SHA-256 {}", crate::base::text::shorten(it, 8)))
            .unwrap_or_default();
        format!("{}, modified {}{digest}", size(file.stamp.bytes), humantime::format_rfc3339_seconds(modified))
    };
    let at_launch = cluster.snapshot.nodes[LAUNCH]
        .probe_at(role, path)
        .and_then(|probe| probe.entry())
        .filter(|entry| entry.file.as_ref().is_some_and(|file| file.is_same_as(kinds[common])));
    let was_read = |file: &&File| file.digest.is_some() || file.stamp.bytes != kinds[common].stamp.bytes;
    let summary = match kinds.iter().any(was_read) {
        true => naming!(cluster.names(&nodes), "{path} is another file on {hosts}"),
        false => naming!(cluster.names(&nodes), "{path} has another time on {hosts}, and is too large to compare"),
    };
    // Builds for different processors are meant to differ.
    let is_mixed = minority(cluster.rank_hosts().map(|host| (host.id, &host.machine.architecture))).is_some();
    let finding = cluster
        .finding(Severity::Warning, Code::PathsDiffers, summary, &nodes)
        .seen_all(cluster.observations(copies.iter().map(|&(node, kind)| (node, describe(kinds[kind])))))
        .effect("the job starts, but the ranks do not run the same code or read the same input")
        .fix(at_launch.map_or_else(
            || Fix::advice("put one copy on every host"),
            |entry| {
                let there = cluster.snapshot.nodes[nodes[0]].probe_at(role, path).and_then(PathProbe::entry);
                let link =
                    Path::new(&cluster.snapshot.job.working_directory).join(entry.found_at.as_deref().unwrap_or(path));
                match there.is_some_and(|it| it.real_path == entry.real_path) {
                    true => copy_to(cluster, &entry.real_path, entry, &nodes),
                    false => copy_to(cluster, &link.components().collect::<PathBuf>().to_string_lossy(), entry, &nodes),
                }
            },
        ));
    Some(finding.or_note(!(is_mixed && role == Role::Program), "expected, since the hosts have different processors"))
}

fn cannot_start(cluster: &Cluster) -> Vec<Finding> {
    let job = &cluster.snapshot.job;
    let all =
        job.rank.wrappers.iter().map(|it| (Role::Wrapper, it)).chain(job.program.iter().map(|it| (Role::Program, it)));
    all.map(|(role, path)| unstartable(cluster, role, path)).find(|findings| !findings.is_empty()).unwrap_or_default()
}

fn unstartable(cluster: &Cluster, role: Role, program: &str) -> Vec<Finding> {
    let formats =
        || cluster.rank_hosts().filter_map(|host| Some((host, &host.node.probe_at(role, program)?.file()?.format)));
    // A shell hands such a file to itself.
    let is_run_by_shell = cluster.snapshot.job.rank.wrappers.first().is_some_and(|first| first != program);
    let foreign: Vec<(NodeId, String)> = formats()
        .filter(|(_, format)| matches!(format, Format::Elf { native: false, .. }))
        .map(|(host, _)| (host.id, format!("the processor is {}", host.machine.architecture)))
        .collect();
    let uninterpreted: Vec<(NodeId, String)> = formats()
        .filter_map(|(host, format)| match format {
            Format::Script { interpreter, interpreter_exists: false } => {
                Some((host.id, format!("its first line names `{interpreter}`")))
            }
            _ => None,
        })
        .collect();
    let error = |code: Code, summary: &str, seen: Vec<(NodeId, String)>| {
        let finding = cluster.about(Severity::Error, code, |hosts| naming!(hosts, "{summary} {hosts}"), seen)?;
        Some(finding.effect("the launcher cannot start the program there"))
    };
    let has_crlf = formats().any(|(_, format)| match format {
        Format::Script { interpreter, interpreter_exists: false } => interpreter.contains('\r'),
        _ => false,
    });
    let mend_script = match has_crlf {
        true => Fix::run(
            "it was saved on Windows; convert its line ends",
            format!(r"sed -i 's/\r$//' {}", quote(&operand(program))),
        ),
        false => Fix::advice("install the interpreter there, or name one that every host has"),
    };
    let damaged = formats().filter_map(|(host, format)| match format {
        Format::Truncated => Some((host.id, "the file ends before its code does".to_owned())),
        Format::Text if !cluster.plan.startup.runs_plain_text && !is_run_by_shell => {
            Some((host.id, "it is text, or empty, and does not start with `#!`".to_owned()))
        }
        _ => None,
    });
    let findings = [
        error(Code::PathsNotAProgram, &format!("{program} is no complete program on"), damaged.collect()).map(|it| {
            it.fix(Fix::advice("build or copy the program again; start a script with a line such as `#!/bin/sh`"))
        }),
        error(
            Code::PathsWrongArchitecture,
            &format!("{program} was built for another processor than that of"),
            foreign,
        )
        .map(|it| it.fix(Fix::advice("build the program for those hosts, or leave those hosts out"))),
        error(Code::PathsMissing, &format!("the interpreter of {program} does not exist on"), uninterpreted)
            .map(|it| it.fix(mend_script)),
    ];
    findings.into_iter().flatten().collect()
}
