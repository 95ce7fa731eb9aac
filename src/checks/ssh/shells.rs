//! Login shells that cannot run the code with which the launcher starts its daemon.

use crate::checks::context::{Context, Judged};
use crate::finding::{Fix, Severity};
use crate::mpi::{Failure, Preamble, Remedy};
use crate::snapshot::{Reached, Shell};
use crate::text::quote;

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

pub fn judge(context: &Context) -> Option<Judged> {
    let preamble = context.snapshot.job.preamble()?;
    other_language(context, &preamble).or_else(|| unset_variable(context, &preamble))
}

fn shells<'a>(context: &Context<'a>) -> impl Iterator<Item = (Reached<'a>, &'a Shell)> {
    context.snapshot.remotes().filter_map(|host| Some((host, host.machine.shell.as_ref()?)))
}

fn other_language(context: &Context, preamble: &Preamble) -> Option<Judged> {
    let (example, path) = match preamble.asks_for_shell {
        true => shells(context).next().map(|(host, shell)| (host, &shell.path)),
        false => context.launch().zip(context.snapshot.job.settings.login_shell.as_ref()),
    }?;
    let is_for_csh = Language::of(path) == Language::Csh;
    let fails = |shell: &Shell| match Language::of(&shell.path) {
        Language::Fish => true,
        language => preamble.sets_paths && (language == Language::Csh) != is_for_csh,
    };
    let seen = shells(context)
        .filter(|(_, shell)| fails(shell))
        .map(|(host, shell)| (host.id, format!("your login shell is {}", shell.path)));
    let summary = |hosts: &str| format!("your shell on {hosts} cannot read the command that starts the daemon");
    let finding = context.about(Severity::Error, "ssh.startup-fails", summary, seen)?;
    let (name, shell) = if is_for_csh { ("csh", "/bin/tcsh") } else { ("sh", "/bin/bash") };
    let fix =
        Fix::run(format!("for good, have a shell like {name} there"), format!("chsh -s {shell}")).on(&finding.hosts);
    let finding = finding
        .seen(format!("on {} it is {path}, so mpirun writes for {name}", example.name()))
        .effect(context.model.symptom(Failure::Login))
        .fix(fix);
    let are_all = |language| shells(context).all(|(_, shell)| Language::of(&shell.path) == language);
    Some(finding.cured_by((are_all(Language::Sh) || are_all(Language::Csh)).then_some(Remedy::AskForShell)))
}

fn unset_variable(context: &Context, preamble: &Preamble) -> Option<Judged> {
    let strict = shells(context).filter(|(_, shell)| preamble.reads_unset && shell.refuses_unset);
    let seen = strict.filter_map(|(host, _)| {
        let is_unset = |name: &&str| !host.machine.environment.contains_key(*name);
        let name = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].into_iter().find(is_unset)?;
        Some((host.id, format!("mpirun's command reads {name}, which is not set")))
    });
    let summary = |hosts: &str| format!("a start-up file leaves `set -u` on in logins to {hosts}");
    let finding = context.about(Severity::Error, "ssh.startup-fails", summary, seen)?;
    let check = format!("ssh {} 'echo $-'", quote(finding.hosts.first()?));
    let finding = finding
        .effect(format!("\"unbound variable\", and {}", context.model.symptom(Failure::Login)))
        .fix(Fix::run("put `set +u` after it in your start-up files, until this prints no u", check));
    Some(finding.into())
}
