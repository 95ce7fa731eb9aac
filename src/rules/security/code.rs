//! Policies that stop a program: SELinux where MPI changes code in memory, and fapolicyd where it is not trusted.

use crate::base::text::{command_line, list, quote};
use crate::facts::{Cause, Probe, ReachedHost};
use crate::job::Severity;
use crate::launch::Remedy;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::group;
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::SecuritySelinuxExecmod], cannot_patch).needs(&[Probe::Paths, Probe::Components]),
    Rule::one(&[Code::SecurityFapolicyd], untrusted_program).needs(&[Probe::Paths]),
    Rule::one(&[Code::SecurityFapolicyd], untrusted_agent),
];

/// The booleans that stand in the way, each with the value that would not.
fn obstacles(host: ReachedHost<'_>) -> Vec<(&str, bool)> {
    let booleans = host.machine.security.selinux.iter().flat_map(|it| &it.code_booleans);
    booleans
        .filter(|(name, is_on)| **is_on == name.starts_with("deny"))
        .map(|(name, is_on)| (&**name, !is_on))
        .collect()
}

fn cannot_patch(cluster: &Cluster) -> Option<Finding> {
    let is_denied =
        |host: &ReachedHost| host.machine.security.selinux.as_ref().is_some_and(|it| it.may_patch_code == Some(false));
    let hosts = Vec::from_iter(
        cluster.rank_hosts().filter(is_denied).filter(|&host| cluster.plan.patches_code(host).is_some()),
    );
    let setting = cluster.plan.patches_code(*hosts.first()?)?;
    let seen = hosts.iter().map(|&host| {
        let states = Vec::from_iter(
            obstacles(host).iter().map(|(name, wanted)| format!("{name} is {}", if *wanted { "off" } else { "on" })),
        );
        let states = if states.is_empty() { "no boolean is against it".to_owned() } else { list(&states) };
        (host.id, format!("making a library's code writable (execmem, execmod) is denied; {states}"))
    });
    let summary =
        |hosts: &str| naming!(hosts, "SELinux on {hosts} forbids a change to code in memory, which this MPI makes");
    let finding = cluster.about(Severity::Error, Code::SecuritySelinuxExecmod, summary, seen)?;
    let by_policy = group(hosts.iter().map(|&host| (obstacles(host), host.name())));
    let fixes = by_policy.into_iter().filter(|(booleans, _)| !booleans.is_empty()).map(|(booleans, hosts)| {
        let values = booleans.iter().map(|(name, wanted)| format!("{name}={}", u8::from(*wanted)));
        Fix::run("or allow such changes for every user, permanently", format!("setsebool -P {}", command_line(values)))
            .as_root()
            .on(hosts)
    });
    let finding = finding.effect("the ranks there crash in MPI_Init, with \"MemHook: mprotect failed\"").fixes(fixes);
    let is_sure = cluster.snapshot.launcher.build.seen().is_some();
    Some(if is_sure { finding } else { finding.into_unknown() }.cured_by(Remedy::ForRanks(setting)))
}

fn trust(path: &str) -> Fix {
    let path = quote(path);
    let command = format!(
        "{{ fapolicyd-cli --file add {path} || fapolicyd-cli --file update {path}; }} && fapolicyd-cli --update"
    );
    Fix::run("trust this file. It lasts until the file is next rebuilt", command).as_root()
}

fn untrusted_program(cluster: &Cluster) -> Option<Finding> {
    let refused = |host: ReachedHost<'_>| {
        let mut programs = host.node.paths.iter().filter(|it| it.role.is_run() && host.machine.security.runs_fapolicyd);
        programs.find_map(|probe| Some(probe.entry().filter(|it| it.is_vetoed)?.real_path.clone()))
    };
    let path = cluster.rank_hosts().find_map(refused)?;
    let seen =
        cluster.rank_hosts().filter_map(|host| Some((host.id, format!("{}: Operation not permitted", refused(host)?))));
    let finding = cluster.about(
        Severity::Error,
        Code::SecurityFapolicyd,
        |hosts| naming!(hosts, "fapolicyd on {hosts} does not trust your program"),
        seen,
    )?;
    let fix = trust(&path).on(&finding.hosts);
    Some(finding.effect("the ranks there cannot be started").fix(fix))
}

/// Our agent is a user's file, as the job's program most likely is.
fn untrusted_agent(cluster: &Cluster) -> Option<Finding> {
    let logins = cluster.snapshot.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.login.as_ref()?)));
    let seen = logins.filter(|(_, login)| login.cause() == Some(Cause::AgentCannotRun));
    let seen =
        seen.filter_map(|(id, login)| Some((id, login.said().iter().find(|line| line.contains("fapolicyd"))?.clone())));
    let summary = |hosts: &str| naming!(hosts, "fapolicyd on {hosts} does not let clustercheck run");
    let finding = cluster.about(Severity::Warning, Code::SecurityFapolicyd, summary, seen)?;
    let program = cluster.launch().and_then(|it| it.node.paths.iter().find(|it| it.role.is_run())?.entry());
    let fix = program.map(|it| trust(&it.real_path).on(&finding.hosts).tentative());
    let install = Fix::advice(
        "to check these hosts, have clustercheck installed there from its package, and add \
         `--agent /usr/bin/clustercheck`",
    );
    let effect = "it stops every program that it does not trust, so a program that you built most likely fails with \
        \"Operation not permitted\"";
    Some(finding.effect(effect).fixes(fix).fix(install).into_unknown())
}
