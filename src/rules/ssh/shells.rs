//! Login shells that cannot run the code with which the launcher starts its daemon.

use crate::base::text::quote;
use crate::facts::{ReachedHost, Shell};
use crate::job::Severity;
use crate::launch::{Failure, Remedy};
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] =
    &[Rule::one(&[Code::SshStartupFails], other_language), Rule::one(&[Code::SshStartupFails], unset_variable)];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Sh,
    Csh,
    Fish,
}

impl Language {
    fn of(path: &str) -> Self {
        match path.rsplit('/').next() {
            Some("csh" | "tcsh") => Self::Csh,
            Some("fish") => Self::Fish,
            _ => Self::Sh,
        }
    }
}

fn shells<'a>(cluster: &Cluster<'a>) -> impl Iterator<Item = (ReachedHost<'a>, &'a Shell)> {
    cluster.snapshot.remotes().filter_map(|host| Some((host, host.machine.shell.as_ref()?)))
}

fn other_language(cluster: &Cluster) -> Option<Finding> {
    let preamble = cluster.plan.startup.logins.preamble.as_ref()?;
    let (example, path) = match preamble.asks_for_shell {
        true => shells(cluster).next().map(|(host, shell)| (host, &shell.path)),
        false => cluster.launch().zip(cluster.snapshot.job.settings.login_shell.as_ref()),
    }?;
    let is_for_csh = Language::of(path) == Language::Csh;
    let fails = |shell: &Shell| match Language::of(&shell.path) {
        Language::Fish => true,
        language => preamble.sets_paths && (language == Language::Csh) != is_for_csh,
    };
    let seen = shells(cluster)
        .filter(|(_, shell)| fails(shell))
        .map(|(host, shell)| (host.id, format!("your login shell is {}", shell.path)));
    let summary = |hosts: &str| naming!(hosts, "your shell on {hosts} cannot read the command that starts the daemon");
    let finding = cluster.about(Severity::Error, Code::SshStartupFails, summary, seen)?;
    let (name, shell) = if is_for_csh { ("csh", "/bin/tcsh") } else { ("sh", "/bin/bash") };
    let fix =
        Fix::run(format!("to fix this permanently, choose a shell like {name} there"), format!("chsh -s {shell}"))
            .on(&finding.hosts);
    let finding = finding
        .seen(format!("on {} it is {path}, so mpirun writes for {name}", example.name()))
        .effect(cluster.plan.symptom(Failure::Login))
        .fix(fix);
    let are_all = |language| shells(cluster).all(|(_, shell)| Language::of(&shell.path) == language);
    Some(finding.cured_by((are_all(Language::Sh) || are_all(Language::Csh)).then_some(Remedy::AskForShell)))
}

fn unset_variable(cluster: &Cluster) -> Option<Finding> {
    let preamble = cluster.plan.startup.logins.preamble.as_ref()?;
    let strict = shells(cluster).filter(|(_, shell)| preamble.reads_unset && shell.refuses_unset);
    let seen = strict.filter_map(|(host, _)| {
        let is_unset = |name: &&str| !host.machine.environment.contains_key(*name);
        let name = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].into_iter().find(is_unset)?;
        Some((host.id, format!("mpirun's command reads {name}, which is not set")))
    });
    let summary = |hosts: &str| naming!(hosts, "a start-up file leaves `set -u` on in logins to {hosts}");
    let finding = cluster.about(Severity::Error, Code::SshStartupFails, summary, seen)?;
    let check = format!("ssh {} 'echo $-'", quote(finding.hosts.first()?));
    let finding = finding
        .effect(format!("\"unbound variable\", and {}", cluster.plan.symptom(Failure::Login)))
        .fix(Fix::run("put `set +u` after it in your start-up files, until this prints no u", check));
    Some(finding)
}
